import static java.util.stream.Collectors.toMap;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.UUID;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/**
 * Makes the benchmark's records. A value is a String, Long, Boolean, BigDecimal, Real, Optional,
 * List or Struct.
 */
final class Values {
    /** A field whose value is null is left out. */
    record Struct(Names names, Object... values) {}

    /** The fields of a Struct, in order. */
    record Names(List<String> list, Map<String, Integer> positions) {
        static Names of(String... names) {
            var list = List.of(names);
            return new Names(list, list.stream().collect(toMap(name -> name, list::indexOf)));
        }
    }

    /** A floating-point number with five decimals, counted in hundred-thousandths. */
    record Real(long units) {}

    private static final Names EVENT = Names.of("event_id", "ts", "type", "v", "user", "geo",
            "device", "url", "amount", "cur", "tags", "items", "msg", "latency_ms", "ok");
    private static final Names USER = Names.of("id", "name", "premium", "age");
    private static final Names GEO = Names.of("lat", "lon", "city");
    private static final Names DEVICE = Names.of("os", "ver");
    private static final Names ITEM = Names.of("sku", "qty", "price");
    private static final Names SMALL = Names.of("id", "ts", "type", "amount", "ok", "city");
    private static final Names WIDE =
            Names.of(IntStream.range(0, 200).mapToObj(i -> "f" + i).toArray(String[]::new));

    private static final String[] TYPES =
            {"view", "click", "add_to_cart", "purchase", "search", "login", "logout", "refund"};
    private static final String[] FAMILY = {"佐藤", "鈴木", "高橋", "田中", "Smith", "Müller", "王", "Kim"};
    private static final String[] GIVEN = {"Li", "太郎", "花子", "Anna", "José", "翔", "Wei", "Sam"};
    private static final String[] CITIES = {"東京", "大阪", "札幌", "福岡", "Seoul", "上海", "Berlin"};
    private static final String[] SYSTEMS = {"Windows", "iOS", "Android", "macOS", "Linux"};
    private static final String[] CURRENCIES = {"JPY", "EUR", "USD", "CNY"};
    private static final String[] REFERRERS = {"top", "mail", "search", "ad"};
    private static final String[] TAGS = {"セール", "promo", "限定", "new", "gift", "送料無料", "vip"};
    private static final String[] WORDS = {"確認", "applied", "配送", "返品", "至急", "before", "coupon",
            "お届け", "please", "在庫", "noon", "order", "支払い", "thanks", "変更", "address"};
    private static final String[] ESCAPES = {"\"quoted\"", "\n", "\t", "C:\\temp", "\r\n", "\u0001"};

    private final SplittableRandom random;

    Values(long seed) {
        random = new SplittableRandom(seed);
    }

    /** A dirty record has a word where its `ts` should be. */
    Struct next(String kind, long timestamp, boolean dirty) {
        Object ts = dirty ? "soon" : timestamp;
        return switch (kind) {
            case "events" -> event(ts, between(1, 3), message());
            case "large" -> event(ts, between(100, 300), Optional.of(text(between(1000, 1800), 2)));
            case "text" -> event(ts, 1, Optional.of(text(between(100, 200), 35)));
            case "small" -> new Struct(SMALL, between(0, 999_999_999), ts, pick(TYPES), money(),
                    random.nextBoolean(), pick(CITIES));
            case "wide100" -> wide(100);
            case "wide200" -> wide(200);
            default -> throw new IllegalArgumentException("no such kind of record: " + kind);
        };
    }

    private Struct event(Object ts, long items, Optional<String> message) {
        return new Struct(EVENT,
                new UUID(random.nextLong(), random.nextLong()).toString(),
                ts,
                pick(TYPES),
                1L,
                new Struct(USER, between(1, 5_000_000), pick(FAMILY) + pick(GIVEN),
                        random.nextInt(5) == 0, between(18, 80)),
                new Struct(GEO, new Real(between(2_400_000, 4_500_000)),
                        new Real(between(12_300_000, 14_600_000)), pick(CITIES)),
                new Struct(DEVICE, pick(SYSTEMS),
                        between(8, 17) + "." + between(0, 9) + "." + between(0, 9)),
                "https://shop.example/p/" + between(1, 999_999) + "?ref=" + pick(REFERRERS),
                money(),
                pick(CURRENCIES),
                list(between(0, 3), () -> pick(TAGS)),
                list(items - (random.nextInt(3) == 0 ? 1 : 0),
                        () -> new Struct(ITEM, "SKU-" + between(10_000, 29_999), between(1, 5), money())),
                message,
                between(1, 2000),
                random.nextInt(50) != 0);
    }

    /** Null or missing in one event of ten; with an escape in a third of the others. */
    private Optional<String> message() {
        return switch (random.nextInt(20)) {
            case 0 -> null;
            case 1 -> Optional.empty();
            default -> Optional.of(text(between(2, 9), 0) + (random.nextInt(3) == 0 ? pick(ESCAPES) : ""));
        };
    }

    private Struct wide(int count) {
        Object[] values = new Object[count];
        for (int i = 0; i < count; i++) {
            values[i] = switch (i % 4) {
                case 0 -> between(0, 9_999_999);
                case 1 -> pick(WORDS) + between(0, 99);
                case 2 -> new Real(between(0, 99_999_999));
                default -> random.nextBoolean();
            };
        }
        return new Struct(WIDE, values);
    }

    private String text(long words, int percentEscaped) {
        var text = new StringBuilder();
        for (int i = 0; i < words; i++) {
            text.append(pick(random.nextInt(100) < percentEscaped ? ESCAPES : WORDS)).append(' ');
        }
        return text.toString();
    }

    private List<Object> list(long length, Supplier<Object> element) {
        var list = new ArrayList<>();
        while (list.size() < length) {
            list.add(element.get());
        }
        return list;
    }

    private BigDecimal money() {
        return BigDecimal.valueOf(between(100, 19_999), 2);
    }

    private long between(long least, long most) {
        return random.nextLong(least, most + 1);
    }

    private String pick(String[] choices) {
        return choices[random.nextInt(choices.length)];
    }
}
