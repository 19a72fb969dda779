import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * Fills a topic, and prints as JSON what a loader should get from it. Arguments are `name=value`.
 *
 * <p>That answer is also kept in the topic `NAME.filled`, by which a later run knows that the work
 * is done.
 */
public final class Workload {
    private static final long YEAR_MS = Duration.ofDays(365).toMillis();

    private final Map<String, String> options = new HashMap<>();
    private final LongAdder rows = new LongAdder();
    private final LongAdder bytes = new LongAdder();
    private final LongAdder checksum = new LongAdder();
    private final LongAdder rawChecksum = new LongAdder();
    private volatile Exception failure;

    public static void main(String[] arguments) throws Exception {
        var workload = new Workload();
        for (String argument : arguments) {
            String[] pair = argument.split("=", 2);
            workload.options.put(pair[0], pair[1]);
        }
        System.out.println(workload.run());
    }

    private String run() throws Exception {
        String topic = options.get("topic");
        String receipt = topic + ".filled";
        try (var admin = Admin.create(settings(Map.of()))) {
            var existing = admin.listTopics().names().get();
            var earlier = existing.contains(receipt) ? read(receipt) : Optional.<String>empty();
            if (earlier.isPresent()) {
                return earlier.get();
            }
            var stale = List.of(topic, receipt, options.get("discard"), options.get("discard") + ".filled");
            admin.deleteTopics(stale.stream().filter(existing::contains).toList()).all().get();
            create(admin, topic, (int) number("partitions"));
            create(admin, receipt, 1);
        }
        var tuning = Map.<String, Object>of(
                "compression.type", options.get("codec"), "batch.size", 128 * 1024, "linger.ms", 1000);
        var serializer = new ByteArraySerializer();
        try (var producer = new KafkaProducer<>(settings(tuning), serializer, serializer)) {
            IntStream.range(0, (int) number("partitions")).parallel().forEach(p -> fill(producer, p));
            producer.flush();
            if (failure != null) {
                throw failure;
            }
            String answer = "{\"rows\":%s,\"bytes\":%s,\"checksum\":%s,\"raw_checksum\":%s}"
                    .formatted(rows, bytes, checksum, rawChecksum);
            producer.send(new ProducerRecord<>(receipt, answer.getBytes(UTF_8))).get();
            return answer;
        }
    }

    /** Records are dealt to the partitions in turn, and spread evenly over the time span. */
    private void fill(KafkaProducer<byte[], byte[]> producer, int partition) {
        long records = number("records"), partitions = number("partitions");
        long start = number("start_ms"), span = number("span_ms"), dirtyPercent = number("dirty_percent");
        String topic = options.get("topic"), kind = options.get("kind"), format = options.get("format");
        var random = new SplittableRandom(number("seed") * 1_000_003 + partition);
        var values = new Values(random.nextLong());
        var row = new Checksum(options.get("columns"));
        if (partition == 0 && Boolean.parseBoolean(options.get("future"))) {
            byte[] value = Encoder.encode(format, values.next(kind, start + YEAR_MS, false));
            send(producer, new ProducerRecord<>(topic, partition, start + YEAR_MS, null, value));
        }
        for (long index = partition; index < records; index += partitions) {
            long timestamp = start + index * span / records;
            boolean dirty = random.nextInt(100) < dirtyPercent;
            var record = values.next(kind, timestamp, dirty);
            byte[] value = Encoder.encode(format, record);
            send(producer, new ProducerRecord<>(topic, partition, timestamp, null, value));
            bytes.add(value.length);
            if (!dirty) {
                rows.increment();
                checksum.add(row.ofRow(record));
                rawChecksum.add(Checksum.of(value));
            }
        }
    }

    private void send(KafkaProducer<byte[], byte[]> producer, ProducerRecord<byte[], byte[]> record) {
        producer.send(record, (metadata, error) -> {
            if (error != null) {
                failure = error;
            }
        });
    }

    /** Returns once every partition's leader answers. */
    private void create(Admin admin, String topic, int partitions) throws Exception {
        admin.createTopics(List.of(new NewTopic(topic, partitions, (short) 1))).all().get();
        var all = new HashMap<TopicPartition, OffsetSpec>();
        for (int partition = 0; partition < partitions; partition++) {
            all.put(new TopicPartition(topic, partition), OffsetSpec.latest());
        }
        for (int attempt = 1; ; attempt++) {
            try {
                admin.listOffsets(all).all().get();
                return;
            } catch (ExecutionException notYet) {
                if (attempt == 100) {
                    throw notYet;
                }
                Thread.sleep(200);
            }
        }
    }

    private Optional<String> read(String topic) {
        var text = new StringDeserializer();
        try (var consumer = new KafkaConsumer<>(settings(Map.of("fetch.max.wait.ms", 10)), text, text)) {
            var only = new TopicPartition(topic, 0);
            if (consumer.endOffsets(List.of(only)).get(only) == 0) {
                return Optional.empty();
            }
            consumer.assign(List.of(only));
            consumer.seek(only, 0);
            return Optional.of(consumer.poll(Duration.ofMinutes(1)).iterator().next().value());
        }
    }

    private Map<String, Object> settings(Map<String, Object> own) {
        var settings = new HashMap<>(own);
        settings.put("bootstrap.servers", options.get("brokers"));
        return settings;
    }

    private long number(String name) {
        return Long.parseLong(options.get(name));
    }
}
