# Argo CD, through argoproj-labs/mcp-for-argocd.
# Set the two variables, and run `blastgate mcp accept --config deploy.yaml`.
servers:
  argocd:
    command: [npx, --yes, argocd-mcp@0.9.0, stdio]
    env:
      ARGOCD_BASE_URL: ${ARGOCD_BASE_URL}
      ARGOCD_API_TOKEN: ${ARGOCD_API_TOKEN}
    # Applications, by name. Whatever matches neither list asks.
    protected: ["*-prod", "prod-*", "*-production"]
    unprotected: ["*-dev", "*-staging", "preview-*"]
    reads:
      - get_application
      - get_application_events
      - get_application_managed_resources
      - get_application_resource_tree
      - get_application_workload_logs
      - get_appproject
      - get_resource_actions
      - get_resource_events
      - get_resources
      - list_applications
      - list_clusters
    tools:
      sync_application: &application
        target: applicationName
        kind: application
        unit: applications
        # By syncing the earlier revision.
        reversibility: restorable
      run_resource_action: *application
      # An application's name says nothing of where its new spec points, so these two always ask.
      update_application:
        target: [applicationName, application.metadata.name]
        kind: application
        reversibility: restorable
        protection: unknown
      create_application:
        target: application.metadata.name
        kind: application
        unit: applications
        protection: unknown
        reverse:
          tool: delete_application
          arguments:
            applicationName: "{result.metadata.name}"
            applicationNamespace: "{result.metadata.namespace}"
            cascade: false
          onlyIf:
            tool: get_application
            arguments: {applicationName: "{result.metadata.name}", applicationNamespace: "{result.metadata.namespace}"}
            returns: {metadata.uid: "{result.metadata.uid}", spec: "{result.spec}"}
      # Denied in production, and asks elsewhere.
      delete_application:
        target: applicationName
        kind: application
        unit: applications
