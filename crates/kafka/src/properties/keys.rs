//! Which keys exist, so that a misspelt one can be told from one that is of no use here.

/// Keys that the producer or the reader acts on.
const USED: &[&str] = &[
    "acks",
    "adpkafka.request.record.binary.decoding",
    "adpkafka.xml2json",
    "batch.size",
    "bootstrap.servers",
    "buffer.memory",
    "client.dns.lookup",
    "client.id",
    "client.rack",
    "compression.gzip.level",
    "compression.lz4.level",
    "compression.type",
    "compression.zstd.level",
    "connections.max.idle.ms",
    "delivery.timeout.ms",
    "enable.idempotence",
    "key.serializer",
    "key.serializer.encoding",
    "linger.ms",
    "max.block.ms",
    "max.in.flight.requests.per.connection",
    "max.request.size",
    "metadata.max.age.ms",
    "partitioner.ignore.keys",
    "reconnect.backoff.max.ms",
    "reconnect.backoff.ms",
    "request.timeout.ms",
    "retries",
    "retry.backoff.max.ms",
    "retry.backoff.ms",
    "sasl.client.callback.handler.class",
    "sasl.jaas.config",
    "sasl.login.callback.handler.class",
    "sasl.mechanism",
    "sasl.oauthbearer.client.credentials.client.id",
    "sasl.oauthbearer.client.credentials.client.secret",
    "sasl.oauthbearer.header.urlencode",
    "sasl.oauthbearer.scope",
    "sasl.oauthbearer.token.endpoint.url",
    "security.protocol",
    "serializer.encoding",
    "socket.connection.setup.timeout.max.ms",
    "socket.connection.setup.timeout.ms",
    "ssl.enabled.protocols",
    "ssl.endpoint.identification.algorithm",
    "ssl.key.password",
    "ssl.keystore.certificate.chain",
    "ssl.keystore.key",
    "ssl.keystore.location",
    "ssl.keystore.password",
    "ssl.keystore.type",
    "ssl.protocol",
    "ssl.provider",
    "ssl.truststore.certificates",
    "ssl.truststore.location",
    "ssl.truststore.password",
    "ssl.truststore.type",
    "value.serializer",
    "value.serializer.encoding",
];

/// The other keys of Java's producer, consumer and admin client, and of Confluent's serializers.
const UNUSED: &[&str] = &[
    "allow.auto.create.topics",
    "application.id",
    "auto.commit.interval.ms",
    "auto.include.jmx.reporter",
    "auto.offset.reset",
    "auto.register.schemas",
    "bootstrap.controllers",
    "check.crcs",
    "config.providers",
    "default.api.timeout.ms",
    "deserializer.encoding",
    "enable.auto.commit",
    "enable.metrics.push",
    "exclude.internal.topics",
    "fetch.max.bytes",
    "fetch.max.wait.ms",
    "fetch.min.bytes",
    "group.id",
    "group.instance.id",
    "group.protocol",
    "group.remote.assignor",
    "heartbeat.interval.ms",
    "interceptor.classes",
    "isolation.level",
    "key.deserializer",
    "key.deserializer.encoding",
    "key.subject.name.strategy",
    "max.partition.fetch.bytes",
    "max.poll.interval.ms",
    "max.poll.records",
    "metadata.max.idle.ms",
    "metadata.recovery.rebootstrap.trigger.ms",
    "metadata.recovery.strategy",
    "metric.reporters",
    "metrics.num.samples",
    "metrics.recording.level",
    "metrics.sample.window.ms",
    "partition.assignment.strategy",
    "partitioner.adaptive.partitioning.enable",
    "partitioner.availability.timeout.ms",
    "partitioner.class",
    "receive.buffer.bytes",
    "sasl.kerberos.kinit.cmd",
    "sasl.kerberos.min.time.before.relogin",
    "sasl.kerberos.service.name",
    "sasl.kerberos.ticket.renew.jitter",
    "sasl.kerberos.ticket.renew.window.factor",
    "sasl.login.class",
    "sasl.login.connect.timeout.ms",
    "sasl.login.read.timeout.ms",
    "sasl.login.refresh.buffer.seconds",
    "sasl.login.refresh.min.period.seconds",
    "sasl.login.refresh.window.factor",
    "sasl.login.refresh.window.jitter",
    "sasl.login.retry.backoff.max.ms",
    "sasl.login.retry.backoff.ms",
    "sasl.oauthbearer.clock.skew.seconds",
    "sasl.oauthbearer.expected.audience",
    "sasl.oauthbearer.expected.issuer",
    "sasl.oauthbearer.jwt.retriever.class",
    "sasl.oauthbearer.jwt.validator.class",
    "sasl.oauthbearer.scope.claim.name",
    "sasl.oauthbearer.sub.claim.name",
    "security.providers",
    "send.buffer.bytes",
    "session.timeout.ms",
    "share.acknowledgement.mode",
    "specific.avro.reader",
    "ssl.cipher.suites",
    "ssl.engine.factory.class",
    "ssl.keymanager.algorithm",
    "ssl.secure.random.implementation",
    "ssl.trustmanager.algorithm",
    "transaction.timeout.ms",
    "transaction.two.phase.commit.enable",
    "transactional.id",
    "use.latest.version",
    "value.deserializer",
    "value.deserializer.encoding",
    "value.subject.name.strategy",
];

/// Families of keys whose members are not listed anywhere.
const UNUSED_FAMILIES: &[&str] = &[
    "adpkafka.",
    "basic.auth.",
    "bearer.auth.",
    "config.providers.",
    "confluent.",
    "metrics.context.",
    "sasl.oauthbearer.assertion.",
    "sasl.oauthbearer.jwks.",
    "schema.registry.",
];

/// librdkafka's names, whose Java counterparts are not the nearest by spelling.
const FROM_LIBRDKAFKA: &[(&str, &str)] = &[
    ("compression.codec", "compression.type"),
    ("message.max.bytes", "max.request.size"),
    ("message.timeout.ms", "delivery.timeout.ms"),
    ("metadata.broker.list", "bootstrap.servers"),
    ("sasl.password", "sasl.jaas.config"),
    ("sasl.username", "sasl.jaas.config"),
    ("ssl.ca.location", "ssl.truststore.location"),
    ("ssl.certificate.location", "ssl.keystore.location"),
    ("ssl.key.location", "ssl.keystore.location"),
];

pub(super) enum Key {
    Used(&'static str),
    Unused,
    Unknown,
}

pub(super) fn classify(key: &str) -> Key {
    if let Some(used) = USED.iter().find(|used| **used == key) {
        Key::Used(used)
    } else if UNUSED.contains(&key) || UNUSED_FAMILIES.iter().any(|start| key.starts_with(start)) {
        Key::Unused
    } else {
        Key::Unknown
    }
}

/// The right key that `key` was most likely meant to be.
///
/// There is none for text that does not look like a key. That may be a password or a piece of a
/// private key that lost the backslash before it, and must not be repeated in a message.
pub(super) fn nearest(key: &str) -> Option<&'static str> {
    if let Some((_, java)) = FROM_LIBRDKAFKA.iter().find(|(other, _)| *other == key) {
        return Some(java);
    }
    if key.len() > 100 {
        return None;
    }
    let key = key.to_lowercase();
    // The prefix may be the misspelt part.
    let tail = key.split_once('.').map_or("", |(_, tail)| tail);
    let (distance, name) = USED
        .iter()
        .chain(UNUSED)
        .map(|name| {
            let whole = strsim::damerau_levenshtein(&key, name);
            (whole.min(strsim::damerau_levenshtein(tail, name) + 2), name)
        })
        .min_by_key(|(distance, _)| *distance)?;
    let dotted = key.contains('.') && key.chars().all(|c| c.is_ascii_lowercase() || c == '.');
    (dotted || distance <= 3).then_some(name)
}
