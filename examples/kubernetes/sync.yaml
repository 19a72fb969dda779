# One sync as three Jobs, the second of them Indexed. Run them in turn with run.sh.
#
# It needs an image built from the Dockerfile, a storage class with ReadWriteMany, and a Secret
# named kakehi that holds KAKEHI_STATE_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: kakehi
      labels: { step: setup }
    data:
      kakehi.toml: |
        state = { env = "KAKEHI_STATE_URL" }

        [datasources.events]
        type = "kafka"
        brokers = "kafka:9092"

        [datasources.lake]
        type = "delta"
        url = "s3://bucket/warehouse"
      orders.toml: |
        [source]
        datasource = "events"
        topic = "orders"
        start = "${startTime}"
        end = "${endTime}"

        [destination]
        datasource = "lake"
        table = "orders"
        partition = "pt=${partition}"

        [columns]
        order_id = { from = "order.id", type = "bigint" }

        [schedule]
        every = "1h"

  # Carries the plan to the workers, and their receipts back. Rows never pass through it.
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      name: kakehi
      labels: { step: setup }
    spec:
      accessModes: [ReadWriteMany]
      resources:
        requests: { storage: 1Gi }

  - apiVersion: batch/v1
    kind: Job
    metadata:
      name: kakehi-plan
      labels: { step: plan }
    spec:
      template:
        spec:
          <<: &pod
            restartPolicy: Never
            securityContext: { runAsNonRoot: true, fsGroup: 1000 }
            volumes:
              - name: config
                configMap: { name: kakehi }
              - name: shared
                persistentVolumeClaim: { claimName: kakehi }
          containers:
            - <<: &container
                name: kakehi
                image: kakehi
                imagePullPolicy: IfNotPresent
                envFrom:
                  - secretRef: { name: kakehi }
                volumeMounts:
                  - { name: config, mountPath: /home/kakehi/kakehi.toml, subPath: kakehi.toml }
                  - { name: config, mountPath: /home/kakehi/orders.toml, subPath: orders.toml }
                  - { name: shared, mountPath: /home/kakehi/shared }
                resources:
                  requests: { cpu: "1", memory: 512Mi }
                  limits: { memory: 1Gi }
              args: [plan, orders.toml, "--at=$(AT)", --shards=8, --out=shared/plan.json]
              env:
                - name: AT
                  valueFrom:
                    configMapKeyRef: { name: kakehi-run, key: at }

  - apiVersion: batch/v1
    kind: Job
    metadata:
      name: kakehi-work
      labels: { step: work }
    spec:
      completionMode: Indexed
      # As many as --shards above.
      completions: 8
      parallelism: 4
      backoffLimitPerIndex: 3
      template:
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [work, shared/plan.json, "--shard=$(JOB_COMPLETION_INDEX)"]

  - apiVersion: batch/v1
    kind: Job
    metadata:
      name: kakehi-commit
      labels: { step: commit }
    spec:
      template:
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [commit, shared/plan.json, --json]
