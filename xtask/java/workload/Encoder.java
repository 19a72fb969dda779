import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/** Writes {@link Values} as JSON, or by the Avro or Protobuf schema in xtask/schemas. */
final class Encoder {
    private static final byte[] REGISTRY_FRAME = {0, 0, 0, 0, 1};

    private byte[] bytes = new byte[128];
    private int length;

    static byte[] encode(String format, Values.Struct record) {
        var encoder = new Encoder();
        switch (format) {
            case "json" -> {
                var text = new StringBuilder(1024);
                json(text, record);
                return text.toString().getBytes(UTF_8);
            }
            case "avro" -> {
                encoder.raw(REGISTRY_FRAME);
                encoder.avro(record);
            }
            case "protobuf" -> {
                for (int i = 0; i < record.values().length; i++) {
                    encoder.protobuf(i + 1, record.values()[i]);
                }
            }
            default -> throw new IllegalArgumentException("no such format: " + format);
        }
        return Arrays.copyOf(encoder.bytes, encoder.length);
    }

    private static void json(StringBuilder out, Object value) {
        if (value instanceof String text) {
            jsonString(out, text);
        } else if (value instanceof Values.Struct struct) {
            char separator = '{';
            for (int i = 0; i < struct.values().length; i++) {
                if (struct.values()[i] != null) {
                    out.append(separator).append('"').append(struct.names().list().get(i)).append("\":");
                    json(out, struct.values()[i]);
                    separator = ',';
                }
            }
            out.append('}');
        } else if (value instanceof List<?> list) {
            out.append('[');
            for (int i = 0; i < list.size(); i++) {
                json(out.append(i == 0 ? "" : ","), list.get(i));
            }
            out.append(']');
        } else if (value instanceof Optional<?> optional) {
            json(out, optional.orElse(null));
        } else if (value instanceof Values.Real real) {
            out.append(BigDecimal.valueOf(real.units(), 5).toPlainString());
        } else {
            out.append(value);
        }
    }

    private static void jsonString(StringBuilder out, String text) {
        out.append('"');
        for (int i = 0; i < text.length(); i++) {
            char c = text.charAt(i);
            switch (c) {
                case '"', '\\' -> out.append('\\').append(c);
                case '\n' -> out.append("\\n");
                case '\r' -> out.append("\\r");
                case '\t' -> out.append("\\t");
                case 1 -> out.append("\\u0001");
                default -> out.append(c);
            }
        }
        out.append('"');
    }

    private void avro(Object value) {
        if (value instanceof String text) {
            avroBytes(text.getBytes(UTF_8));
        } else if (value instanceof Long number) {
            zigzag(number);
        } else if (value instanceof Boolean flag) {
            varint(flag ? 1 : 0);
        } else if (value instanceof BigDecimal decimal) {
            avroBytes(decimal.unscaledValue().toByteArray());
        } else if (value instanceof Values.Real real) {
            float64(real);
        } else if (value instanceof Values.Struct struct) {
            for (Object field : struct.values()) {
                avro(field);
            }
        } else if (value instanceof List<?> list) {
            if (!list.isEmpty()) {
                zigzag(list.size());
                list.forEach(this::avro);
            }
            zigzag(0);
        } else if (value instanceof Optional<?> optional && optional.isPresent()) {
            zigzag(1);
            avro(optional.get());
        } else {
            // The null branch of a union.
            zigzag(0);
        }
    }

    private void avroBytes(byte[] content) {
        zigzag(content.length);
        raw(content);
    }

    private void protobuf(int field, Object value) {
        if (value instanceof String || value instanceof BigDecimal) {
            protobufBytes(field, value.toString().getBytes(UTF_8));
        } else if (value instanceof Long number) {
            varint(field << 3);
            varint(number);
        } else if (value instanceof Boolean flag) {
            protobuf(field, flag ? 1L : 0L);
        } else if (value instanceof Values.Real real) {
            varint(field << 3 | 1);
            float64(real);
        } else if (value instanceof Values.Struct struct) {
            protobufBytes(field, encode("protobuf", struct));
        } else if (value instanceof List<?> list) {
            list.forEach(element -> protobuf(field, element));
        } else if (value instanceof Optional<?> optional) {
            optional.ifPresent(present -> protobuf(field, present));
        }
    }

    private void protobufBytes(int field, byte[] content) {
        varint(field << 3 | 2);
        varint(content.length);
        raw(content);
    }

    private void float64(Values.Real real) {
        long bits = Double.doubleToLongBits(real.units() / 1e5);
        for (int shift = 0; shift < 64; shift += 8) {
            raw((byte) (bits >>> shift));
        }
    }

    private void zigzag(long number) {
        varint(number << 1 ^ number >> 63);
    }

    private void varint(long number) {
        for (; (number & ~0x7fL) != 0; number >>>= 7) {
            raw((byte) (number | 0x80));
        }
        raw((byte) number);
    }

    private void raw(byte... content) {
        if (length + content.length > bytes.length) {
            bytes = Arrays.copyOf(bytes, 2 * (length + content.length));
        }
        System.arraycopy(content, 0, bytes, length, content.length);
        length += content.length;
    }
}
