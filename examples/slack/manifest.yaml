# One app for each cluster. With several in a workspace, give each its own name and command.
_metadata:
  major_version: 1
display_information:
  name: Blast-Radius Gate
  description: Approve or deny what AI agents want to change in your cluster
features:
  bot_user:
    display_name: gate
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: false
  slash_commands:
    - command: /gate
      description: See and control what agents do
      usage_hint: pending | status | freeze | resume
      should_escape: false
oauth_config:
  scopes:
    bot:
      - chat:write
      - commands
      # To check that a public or private channel is not shared, and to list the bot's own. Neither reads messages.
      - channels:read
      - groups:read
      # Only for the gateway's slack_read_channel tool, and best given to an app of its own (docs/slack-posts.md).
      # The gate needs no im: or mpim: scope, and no chat:write.public.
      # - channels:history
      # - groups:history
      # To check that whoever clicks is a full member, and in a listed user group.
      - users:read
      - usergroups:read
settings:
  socket_mode_enabled: true
  interactivity:
    is_enabled: true
  event_subscriptions:
    bot_events: [app_home_opened]
  org_deploy_enabled: false
  token_rotation_enabled: false
