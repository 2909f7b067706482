# Generated from the Rust types by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: agentruns.blastgate.io
spec:
  group: blastgate.io
  names:
    categories:
    - blastgate
    kind: AgentRun
    plural: agentruns
    singular: agentrun
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.agent
      name: Agent
      type: string
    - jsonPath: .status.id
      name: Run
      type: string
    - jsonPath: .status.meters.writes
      name: Writes
      type: integer
    - jsonPath: .status.meters.pods
      name: Pods
      type: integer
    - jsonPath: .status.stopped.meter
      name: Stopped-By
      type: string
    - jsonPath: .status.lastActiveAt
      name: Active
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              agent:
                description: The agent's username.
                type: string
              command:
                description: Set to Close to end the run, or Resume to also lift a stop. The gate clears it.
                enum:
                - Resume
                - Close
                - null
                nullable: true
                type: string
            required:
            - agent
            type: object
          status:
            properties:
              approvedPods:
                minimum: 0
                type: integer
              approvedWrites:
                description: Writes that a person approved or granted. They count against no cap.
                minimum: 0
                type: integer
              caps:
                additionalProperties:
                  minimum: 0
                  type: integer
                description: Each meter's cap, as of the last write.
                type: object
              closedBy:
                description: The person who closed or resumed it. The next write opens a new run.
                nullable: true
                type: string
              entities:
                description: Short codes of every entity touched, separated by spaces.
                type: string
              grants:
                additionalProperties:
                  properties:
                    until:
                      format: date-time
                      type: string
                    uses:
                      minimum: 0
                      type: integer
                  required:
                  - until
                  - uses
                  type: object
                type: object
              id:
                description: The current run, as ledger entries name it.
                type: string
              jobs:
                items:
                  description: A job as its agent's run remembers it.
                  properties:
                    closings:
                      description: Free writes left that close the job, and that record anything else about it.
                      minimum: 0
                      type: integer
                    entry:
                      description: The entry of its first write, and the name of its grant if it has one.
                      type: string
                    key:
                      type: string
                    notes:
                      minimum: 0
                      type: integer
                    stage:
                      enum:
                      - Running
                      - Ended
                      - Held
                      type: string
                    steps:
                      description: The codes of its steps, separated by spaces.
                      type: string
                    strands:
                      description: Its client leaves it open when a step is refused.
                      type: boolean
                    until:
                      description: When the gate sees to it that the job is closed, and forgets it.
                      format: date-time
                      type: string
                  required:
                  - closings
                  - entry
                  - key
                  - notes
                  - stage
                  - steps
                  - strands
                  - until
                  type: object
                type: array
              kinds:
                items:
                  type: string
                type: array
              lastActiveAt:
                format: date-time
                type: string
              meters:
                additionalProperties:
                  minimum: 0
                  type: integer
                description: How much of each meter is used, by name.
                type: object
              openedAt:
                format: date-time
                type: string
              proposals:
                description: How many entries have been named after this run.
                minimum: 0
                type: integer
              refundedWrites:
                description: Writes that were charged, never happened, and were given back.
                minimum: 0
                type: integer
              refusedAttempts:
                description: >-
                  Attempts that were refused without a ledger entry, because the run had stopped
                  or they came too fast.
                minimum: 0
                type: integer
              stopped:
                nullable: true
                properties:
                  at:
                    format: date-time
                    type: string
                  cap:
                    minimum: 0
                    type: integer
                  meter:
                    enum:
                    - writes
                    - entities
                    - systems
                    - pods
                    - kinds
                    - denials
                    type: string
                required:
                - at
                - cap
                - meter
                type: object
              systems:
                items:
                  type: string
                type: array
              tickets:
                description: >-
                  The gate's own short memory of this agent's requests, by which it knows a
                  repeat.
                x-kubernetes-preserve-unknown-fields: true
              touched:
                description: The first things touched, by name.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.agent
    served: true
    storage: true
