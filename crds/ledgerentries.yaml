# Generated from the Rust types by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ledgerentries.blastgate.io
spec:
  group: blastgate.io
  names:
    categories:
    - blastgate
    kind: LedgerEntry
    plural: ledgerentries
    shortNames:
    - le
    singular: ledgerentry
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.actor.username
      name: Agent
      type: string
    - jsonPath: .spec.action.summary
      name: Action
      type: string
    - jsonPath: .spec.blastRadius.severity
      name: Severity
      type: string
    - jsonPath: .status.outcome
      name: Outcome
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.run
      name: Run
      priority: 1
      type: string
    - jsonPath: .status.reason
      name: Reason
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            description: What an agent asked for and what policy said.
            properties:
              action:
                description: >-
                  A write, in terms that hold for every domain. All of its text is safe for
                  agents to read.
                properties:
                  changes:
                    items:
                      description: One changed field, redacted and shortened for people to read.
                      properties:
                        from:
                          nullable: true
                          type: string
                        path:
                          type: string
                        to:
                          nullable: true
                          type: string
                      required:
                      - path
                      type: object
                    type: array
                  details:
                    additionalProperties:
                      type: string
                    type: object
                  digest:
                    description: The same for every retry of this action, and for no other action.
                    type: string
                  domain:
                    type: string
                  scope:
                    description: "The system acted on: a namespace, a server. Empty for the cluster as a whole."
                    type: string
                  summary:
                    type: string
                  target:
                    description: The thing that an action is aimed at.
                    properties:
                      kind:
                        type: string
                      name:
                        type: string
                      namespace:
                        type: string
                      uid:
                        type: string
                    type: object
                  verb:
                    type: string
                type: object
              actor:
                description: The authenticated identity behind a request.
                properties:
                  groups:
                    items:
                      type: string
                    type: array
                  release:
                    additionalProperties:
                      type: string
                    description: >-
                      Which release of the agent this was, so that a change in behaviour can be
                      traced.
                    type: object
                  uid:
                    type: string
                  username:
                    type: string
                type: object
              blastRadius:
                properties:
                  affected:
                    description: The headline.
                    properties:
                      count:
                        description: Absent when nothing is known.
                        minimum: 0
                        nullable: true
                        type: integer
                      effect:
                        description: What happens to the things that an effect counts, gravest first.
                        enum:
                        - stopped
                        - restarted
                        - drained
                        - destroyed
                        - disconnected
                        - unmanaged
                        - accessed
                        - deleted
                        - dependent
                        - changed
                        - created
                        type: string
                      sample:
                        items:
                          type: string
                        type: array
                      unit:
                        description: "A plural noun: pods, volumes, files."
                        type: string
                      unknown:
                        description: The gate could not see everything, so the count is only a lower bound.
                        type: boolean
                    type: object
                  downtime:
                    enum:
                    - None
                    - Seconds
                    - Unknown
                    - Indefinite
                    type: string
                  effects:
                    items:
                      description: So many things of one sort, all affected in one way.
                      properties:
                        count:
                          description: Absent when nothing is known.
                          minimum: 0
                          nullable: true
                          type: integer
                        effect:
                          description: What happens to the things that an effect counts, gravest first.
                          enum:
                          - stopped
                          - restarted
                          - drained
                          - destroyed
                          - disconnected
                          - unmanaged
                          - accessed
                          - deleted
                          - dependent
                          - changed
                          - created
                          type: string
                        sample:
                          items:
                            type: string
                          type: array
                        unit:
                          description: "A plural noun: pods, volumes, files."
                          type: string
                        unknown:
                          description: The gate could not see everything, so the count is only a lower bound.
                          type: boolean
                      type: object
                    type: array
                  findings:
                    items:
                      description: Something that an approver should know, which a count does not say.
                      properties:
                        code:
                          type: string
                        message:
                          type: string
                      required:
                      - code
                      - message
                      type: object
                    type: array
                  protection:
                    description: Ordered from least to most guarded, so that the strictest sign wins by `max`.
                    enum:
                    - Unprotected
                    - Unknown
                    - Protected
                    type: string
                  reversibility:
                    enum:
                    - Reversible
                    - Restorable
                    - Irreversible
                    type: string
                  scopes:
                    description: Every scope that the effects reach.
                    items:
                      type: string
                    type: array
                  severity:
                    enum:
                    - Low
                    - Medium
                    - High
                    - Critical
                    type: string
                type: object
              cluster:
                type: string
              execution:
                description: "How an approved action comes about: the gate replays it, or the agent gets one retry."
                enum:
                - Replay
                - Pass
                type: string
              expiresAt:
                description: Set when the proposal was parked for a person.
                format: date-time
                nullable: true
                type: string
              grant:
                description: Set when a grant stood in for an approval.
                nullable: true
                properties:
                  by:
                    items:
                      type: string
                    type: array
                  name:
                    type: string
                required:
                - by
                - name
                type: object
              job:
                description: >-
                  The bounds of the job that a write starts. Approving the write grants the rest,
                  within them.
                nullable: true
                properties:
                  irreversible:
                    type: boolean
                  key:
                    type: string
                  pods:
                    description: The most pods that it disrupts.
                    minimum: 0
                    type: integer
                  terms:
                    additionalProperties:
                      type: string
                    description: >-
                      What each step must write, by the step's code, as keyed hashes that only its
                      domain can check.
                    type: object
                  writes:
                    description: The most writes that the job can need.
                    minimum: 0
                    type: integer
                type: object
              mode:
                enum:
                - enforce
                - audit
                type: string
              payload:
                description: The request, in its domain's terms.
                nullable: true
                properties:
                  gzip:
                    description: Base64 of the gzipped document.
                    nullable: true
                    type: string
                  json:
                    nullable: true
                    type: string
                  secrets:
                    description: The vault items that hold the gzipped document, in order.
                    items:
                      type: string
                    type: array
                type: object
              policyHash:
                description: Empty when the ruling is the gate's own, which no policy could change.
                type: string
              proposedAt:
                format: date-time
                type: string
              reverse:
                description: What would take the request back, in its domain's terms.
                nullable: true
                properties:
                  gzip:
                    description: Base64 of the gzipped document.
                    nullable: true
                    type: string
                  json:
                    nullable: true
                    type: string
                  secrets:
                    description: The vault items that hold the gzipped document, in order.
                    items:
                      type: string
                    type: array
                type: object
              ruling:
                properties:
                  approvals:
                    description: How many different people must approve. One when absent.
                    minimum: 0
                    nullable: true
                    type: integer
                  approvers:
                    description: Only these may approve. Anyone with the `approve` verb when absent.
                    nullable: true
                    properties:
                      groups:
                        items:
                          type: string
                        type: array
                      users:
                        items:
                          type: string
                        type: array
                    type: object
                  reasons:
                    items:
                      type: string
                    type: array
                  verdict:
                    enum:
                    - allow
                    - require_approval
                    - deny
                    type: string
                required:
                - verdict
                type: object
              run:
                type: string
            required:
            - action
            - actor
            - blastRadius
            - execution
            - mode
            - policyHash
            - proposedAt
            - ruling
            - run
            type: object
          status:
            properties:
              admission:
                description: The moment at which the gate let the write through.
                nullable: true
                properties:
                  at:
                    format: date-time
                    type: string
                  attempt:
                    description: Tells further reviews of this very request from a new, similar one.
                    type: string
                  follows:
                    description: Stands for the old values that the reverse leads back to.
                    nullable: true
                    type: string
                  revision:
                    description: >-
                      A revision of the store from before the write, from which its history can be
                      read.
                    type: string
                  supersededAt:
                    description: >-
                      The target's version when the same change was proposed afresh. A later landing
                      is that proposal's.
                    nullable: true
                    type: string
                required:
                - at
                - attempt
                - revision
                type: object
              checkpoint:
                description: The state of the target that a replay is conditional on.
                nullable: true
                type: string
              decisions:
                items:
                  description: Who decided, how, why and when. Only the gate writes these.
                  properties:
                    at:
                      format: date-time
                      type: string
                    by:
                      type: string
                    decision:
                      enum:
                      - Approved
                      - Denied
                      - Withdrawn
                      type: string
                    reason:
                      type: string
                    via:
                      enum:
                      - kubectl
                      - cli
                      - web
                      - slack
                      type: string
                  required:
                  - at
                  - by
                  - decision
                  - via
                  type: object
                type: array
              evidence:
                description: What an outcome rests on.
                nullable: true
                properties:
                  confirmed:
                    description: False when the gate let the write through and could not see what became of it.
                    type: boolean
                  observed:
                    additionalProperties:
                      type: string
                    type: object
                type: object
              outcome:
                enum:
                - executed
                - exec_error
                - denied_policy
                - denied_human
                - timed_out
                - blast_radius_exhausted
                - null
                nullable: true
                type: string
              reason:
                type: string
              settledAt:
                format: date-time
                nullable: true
                type: string
              stage:
                description: >-
                  Pending waits for people, Executing for the write to be sent, Admitted for its
                  result.
                enum:
                - Pending
                - Executing
                - Admitted
                - Settled
                type: string
              usableUntil:
                description: When an approval that has not been used lapses.
                format: date-time
                nullable: true
                type: string
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.actor.username
    - jsonPath: .spec.action.scope
    - jsonPath: .spec.run
    - jsonPath: .status.outcome
    served: true
    storage: true
