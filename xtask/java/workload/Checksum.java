import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.zip.CRC32;

/**
 * The CRC-32 of the row that a record should become. xtask/python/bench/checksum.py spells the
 * loaded rows in the same way, and a table's checksum is the sum over its rows.
 */
final class Checksum {
    private final List<String[]> paths;

    /** Takes paths such as `items[0].sku`, separated by commas. */
    Checksum(String columns) {
        paths = Arrays.stream(columns.split(",")).map(path -> path.split("[.\\[\\]]+")).toList();
    }

    static long of(byte[] bytes) {
        var crc = new CRC32();
        crc.update(bytes);
        return crc.getValue();
    }

    long ofRow(Values.Struct record) {
        var row = new StringBuilder(256);
        for (String[] path : paths) {
            row.append(spell(follow(record, path))).append('|');
        }
        row.setLength(row.length() - 1);
        return of(row.toString().getBytes(UTF_8));
    }

    private static Object follow(Object value, String[] path) {
        for (String step : path) {
            if (value instanceof Values.Struct struct) {
                value = struct.values()[struct.names().positions().get(step)];
            } else if (value instanceof List<?> list) {
                int index = Integer.parseInt(step);
                value = index < list.size() ? list.get(index) : null;
            }
        }
        return value instanceof Optional<?> optional ? optional.orElse(null) : value;
    }

    private static Object spell(Object value) {
        if (value instanceof Values.Real real) {
            return real.units();
        }
        return value instanceof BigDecimal decimal ? decimal.unscaledValue() : value;
    }
}
