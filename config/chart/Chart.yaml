apiVersion: v2
name: joiner
description: A Kubernetes node autoscaler that serves Karpenter's API and packs by price
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
