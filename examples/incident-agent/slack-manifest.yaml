# An app of its own: the gate's tokens must never reach an agent.
_metadata:
  major_version: 1
display_information:
  name: Incident Agent
  description: An AI agent that works on incidents in your cluster
features:
  bot_user:
    display_name: incident-agent
  slash_commands:
    - command: /incident
      description: Have the agent work on an incident
      usage_hint: what is wrong, and where
      should_escape: false
    - command: /demo
      description: Play the scripted incident in the sandbox, through the gate
      should_escape: false
    - command: /incident-naive
      description: Run the agent in the sandbox without the gate
      usage_hint: "[what is wrong]"
      should_escape: false
oauth_config:
  scopes:
    bot:
      - chat:write
      - commands
      # To check that the channel is internal and the person a full member. None of them reads messages.
      - channels:read
      - groups:read
      - users:read
settings:
  socket_mode_enabled: true
  org_deploy_enabled: false
  token_rotation_enabled: false
