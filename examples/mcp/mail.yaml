# Gmail, through @gongrzhe/server-gmail-autoauth-mcp. Sign in with its `auth` command first.
# Replace example.com with your domain, and run `blastgate mcp accept --config mail.yaml`.
servers:
  mail:
    command: [npx, --yes, "@gongrzhe/server-gmail-autoauth-mcp@1.1.11"]
    # download_attachment is no read: it writes a file.
    reads: [read_email, search_emails, list_email_labels, list_filters, get_filter]
    tools:
      # Mail cannot be called back, so every one asks, and mail to a list of everyone is denied.
      send_email:
        target: [to, cc, bcc]
        kind: recipient
        unit: recipients
        largest: 10
        protected: ["all@*", "everyone@*"]
        unprotected: ["*@example.com"]
      draft_email:
        reversibility: reversible
        protection: unprotected
      modify_email:
        target: messageId
        kind: message
        unit: messages
        protection: unprotected
        reverse:
          tool: modify_email
          arguments: {messageId: "{messageId}", addLabelIds: "{removeLabelIds}", removeLabelIds: "{addLabelIds}"}
      # These skip the bin.
      delete_email:
        target: messageId
        kind: message
        unit: messages
      batch_delete_emails:
        target: messageIds
        kind: message
        unit: messages
        largest: 20
      # A filter can forward all future mail.
      create_filter: {protection: protected}
      create_filter_from_template: {protection: protected}
