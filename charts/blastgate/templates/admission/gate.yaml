apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "blastgate.clusterMetadata" (list . "blastgate") | nindent 2 }}
webhooks:
  - name: gate.blastgate.io
    admissionReviewVersions: [v1]
    # The webhook sets caBundle and the secret path itself. Naming them here would undo that.
    clientConfig:
      service: {namespace: {{ .Release.Namespace | quote }}, name: blastgate-webhook, port: 443}
    failurePolicy: Fail
    sideEffects: NoneOnDryRun
    timeoutSeconds: 10
    matchPolicy: Equivalent
    rules:
      - apiGroups: ["*"]
        apiVersions: ["*"]
        resources: ["*/*"]
        operations: [CREATE, UPDATE, DELETE, CONNECT]
        scope: "*"
    # This runs for every write in the cluster, and an error would refuse it: test for each field that can be absent.
    # It is one condition because the API server evaluates all of them, whatever the first one says.
    # - `blastgate explain` marks its dry runs by giving the flag twice.
    # - The Leases in kube-system elect the control plane's leaders, so they are never exempt.
    # - The webhook copies the exemptions into its `borrowed` entry, where the guard takes a prefix in double quotes
    #   for a borrowed account's.
    matchConditions:
      - name: agent
        expression: |-
          (({{ include "blastgate.cel.isAgent" . | indent 10 | trim }})
          || (has(request.dryRun) && request.dryRun
            && has(request.options) && request.options != null
            && has(request.options.dryRun) && size(request.options.dryRun) == 2))
          // Exemptions
          && !(request.resource.group in ['authorization.k8s.io', 'authentication.k8s.io']
            || (request.resource.resource == 'events' && request.resource.group in ['', 'events.k8s.io'])
            || (request.resource.resource == 'leases' && request.resource.group == 'coordination.k8s.io'
              && request.operation in ['CREATE', 'UPDATE']
              && has(request.namespace) && request.namespace != 'kube-system'
              && has(request.userInfo.username)
              && request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':')))
