"""Sets up users and ACLs. Usage: kafka_access.py BROKERS [scram]

Everyone but the super users may only write and read topics whose names start with `open`.
Nobody gets an ACL for a consumer group, or for the cluster.
"""

import sys

from confluent_kafka import admin


def main(brokers: str, *options: str) -> None:
    client = admin.AdminClient({"bootstrap.servers": brokers})
    acls = [
        admin.AclBinding(
            admin.ResourceType.TOPIC,
            "open",
            admin.ResourcePatternType.PREFIXED,
            "User:*",
            "*",
            operation,
            admin.AclPermissionType.ALLOW,
        )
        for operation in (admin.AclOperation.WRITE, admin.AclOperation.READ)
    ]
    for created in client.create_acls(acls).values():
        created.result(60)
    if "scram" in options:
        for mechanism in (admin.ScramMechanism.SCRAM_SHA_256, admin.ScramMechanism.SCRAM_SHA_512):
            method = admin.ScramCredentialInfo(mechanism, 4096)
            user = admin.UserScramCredentialUpsertion("alice", method, b"alice-secret")
            client.alter_user_scram_credentials([user])["alice"].result(60)


if __name__ == "__main__":
    main(*sys.argv[1:])
