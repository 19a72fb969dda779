import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Java's own clients, to hold ours against. Bytes are written in hex, and null as "-".
 *
 * <p>{@code read BROKERS TOPIC} prints the records of partition 0. {@code produce BROKERS TOPIC}
 * sends a record for each line "KEY VALUE_SIZE", and prints its partition or its error.
 */
public class Oracle {
    static final HexFormat HEX = HexFormat.of();

    public static void main(String[] arguments) throws Exception {
        Map<String, Object> settings = Map.of("bootstrap.servers", arguments[1]);
        if (arguments[0].equals("read")) {
            read(settings, arguments[2]);
        } else {
            produce(settings, arguments[2]);
        }
    }

    static String hex(byte[] bytes) {
        return bytes == null ? "-" : HEX.formatHex(bytes);
    }

    static void read(Map<String, Object> settings, String topic) {
        var bytes = new ByteArrayDeserializer();
        try (var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
            var partition = new TopicPartition(topic, 0);
            consumer.assign(List.of(partition));
            consumer.seekToBeginning(List.of(partition));
            long end = consumer.endOffsets(List.of(partition)).get(partition);
            while (consumer.position(partition) < end) {
                for (var record : consumer.poll(Duration.ofMillis(200))) {
                    var line = new StringBuilder(record.offset() + " " + record.timestamp());
                    line.append(" " + hex(record.key()) + " " + hex(record.value()));
                    for (var header : record.headers()) {
                        line.append(" " + header.key() + "=" + hex(header.value()));
                    }
                    System.out.println(line);
                }
            }
        }
    }

    static void produce(Map<String, Object> settings, String topic) throws Exception {
        var bytes = new ByteArraySerializer();
        try (var producer = new KafkaProducer<>(settings, bytes, bytes)) {
            List<Future<RecordMetadata>> acks = new ArrayList<>();
            for (String line : new BufferedReader(new InputStreamReader(System.in)).lines().toList()) {
                String[] words = line.split(" ");
                byte[] value = new byte[Integer.parseInt(words[1])];
                acks.add(producer.send(new ProducerRecord<>(topic, HEX.parseHex(words[0]), value)));
            }
            for (var ack : acks) {
                try {
                    System.out.println(ack.get().partition());
                } catch (ExecutionException failure) {
                    System.out.println(failure.getCause().getMessage());
                }
            }
        }
    }
}
