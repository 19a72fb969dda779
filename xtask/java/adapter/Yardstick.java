import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Java's producer in-process, which the adapter is measured against.
 *
 * <pre>
 * calls BROKERS TOPIC VALUE   creates the topic, then for each line "CALLERS SECONDS KEYED" of
 *                             standard input runs that many threads of send().get()
 * lines BROKERS TOPIC         sends each line of standard input without waiting
 * close BROKERS TOPIC         prints the topic's number of records, and deletes it
 * </pre>
 */
public class Yardstick {
    static final int PARTITIONS = 12;
    static final BufferedReader INPUT = new BufferedReader(new InputStreamReader(System.in), 1 << 18);

    public static void main(String[] arguments) throws Exception {
        Map<String, Object> cluster = Map.of("bootstrap.servers", arguments[1]);
        String topic = arguments[2];
        switch (arguments[0]) {
            case "calls" -> calls(cluster, topic, bytes(arguments[3]));
            case "lines" -> lines(cluster, topic);
            default -> close(cluster, topic);
        }
    }

    static byte[] bytes(String text) {
        return text.getBytes(StandardCharsets.UTF_8);
    }

    /** With the adapter's defaults. */
    static KafkaProducer<byte[], byte[]> producer(Map<String, Object> cluster) {
        var settings = new java.util.HashMap<>(cluster);
        settings.putAll(Map.of("acks", "all", "linger.ms", "0", "enable.idempotence", "false"));
        return new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
    }

    static void calls(Map<String, Object> cluster, String topic, byte[] value) throws Exception {
        try (var admin = Admin.create(cluster)) {
            admin.createTopics(List.of(new NewTopic(topic, PARTITIONS, (short) 1))).all().get();
        }
        byte[][] keys = new byte[100_000][];
        Arrays.setAll(keys, number -> bytes(Integer.toString(100_000 + number).substring(1)));
        try (var producer = producer(cluster)) {
            for (String line; (line = INPUT.readLine()) != null; ) {
                String[] words = line.split(" ");
                double seconds = Double.parseDouble(words[1]);
                boolean keyed = Boolean.parseBoolean(words[2]);
                long start = System.nanoTime() + 300_000_000L;
                long end = start + (long) (seconds * 1e9);
                long[] calls = new long[Integer.parseInt(words[0])];
                List<Callable<long[]>> callers = new ArrayList<>();
                for (int index : IntStream.range(0, calls.length).toArray()) {
                    callers.add(() -> {
                        var times = LongStream.builder();
                        for (long began = System.nanoTime(), now; began < end; began = now) {
                            byte[] key = keys[(int) ((index * 389 + calls[index]++) % keys.length)];
                            producer.send(new ProducerRecord<>(topic, keyed ? key : null, value)).get();
                            now = System.nanoTime();
                            if (start <= now && now < end) {
                                times.add(now - began);
                            }
                        }
                        return times.build().toArray();
                    });
                }
                long[] times = together(callers);
                System.out.println("{\"calls\": " + Arrays.stream(calls).sum()
                        + ", \"rate\": " + times.length / seconds
                        + ", \"p99_ms\": " + times[(int) (times.length * 0.99)] / 1e6 + "}");
            }
        }
    }

    /** Runs each on a thread of its own, and returns all their times, sorted. */
    static long[] together(List<Callable<long[]>> callers) throws Exception {
        var threads = Executors.newFixedThreadPool(callers.size());
        var times = LongStream.builder();
        for (var caller : threads.invokeAll(callers)) {
            Arrays.stream(caller.get()).forEach(times::add);
        }
        threads.shutdown();
        return times.build().sorted().toArray();
    }

    /** Prints its own seconds, so that the JVM's start is not held against it. */
    static void lines(Map<String, Object> cluster, String topic) throws Exception {
        var failure = new AtomicReference<Exception>();
        try (var producer = producer(cluster)) {
            producer.partitionsFor(topic);
            long start = System.nanoTime();
            for (String line; (line = INPUT.readLine()) != null; ) {
                var record = new ProducerRecord<byte[], byte[]>(topic, bytes(line));
                producer.send(record, (ack, error) -> failure.compareAndSet(null, error));
            }
            producer.flush();
            System.out.println((System.nanoTime() - start) / 1e9);
        }
        if (failure.get() != null) {
            throw failure.get();
        }
    }

    static void close(Map<String, Object> cluster, String topic) throws Exception {
        try (var admin = Admin.create(cluster)) {
            var ends = IntStream.range(0, PARTITIONS).boxed().collect(
                    Collectors.toMap(number -> new TopicPartition(topic, number), number -> OffsetSpec.latest()));
            var offsets = admin.listOffsets(ends).all().get().values();
            System.out.println(offsets.stream().mapToLong(end -> end.offset()).sum());
            admin.deleteTopics(List.of(topic)).all().get();
        }
    }
}
