{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "joiner.name" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "joiner.labels" . | nindent 4 }}
    {{- with .Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "joiner.labels" . | nindent 6 }}
  endpoints:
    - {port: metrics, path: /metrics}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "joiner.name" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "joiner.labels" . | nindent 4 }}
    {{- with .Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | trim | replace "job=\"joiner\"" (printf "job=%q" (include "joiner.name" .)) | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "joiner.name" . }}-dashboard
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "joiner.labels" . | nindent 4 }}
    {{- with .Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
    grafana_dashboard: "1"
data:
  joiner.json: {{ .Files.Get "files/dashboard.json" | fromJson | toJson | quote }}
{{- end }}
