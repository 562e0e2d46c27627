{{- define "joiner.name" -}}
{{ .Release.Name }}
{{- end }}

{{- define "joiner.labels" -}}
app.kubernetes.io/name: joiner
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{/* Takes the root, a role's kind and the end of its name, and for a Role its namespace. Its rules must follow. */}}
{{- define "joiner.boundRole" -}}
{{- $name := print (include "joiner.name" .root) .suffix -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  name: {{ $name }}
  {{- with .namespace }}
  namespace: {{ . }}
  {{- end }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ include "joiner.name" .root }}, namespace: {{ .root.Release.Namespace }} }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata:
  name: {{ $name }}
  {{- with .namespace }}
  namespace: {{ . }}
  {{- end }}
{{- end }}
