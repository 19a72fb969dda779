import com.aliyun.odps.Column;
import com.aliyun.odps.Odps;
import com.aliyun.odps.account.AliyunAccount;
import com.aliyun.odps.data.*;
import com.aliyun.odps.data.Record;
import com.aliyun.odps.tunnel.TableTunnel;
import com.aliyun.odps.tunnel.io.CompressOption;
import com.aliyun.odps.type.*;
import com.google.gson.*;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.*;
import java.util.*;

/** Uploads the JSON rows on standard input with Alibaba's SDK. Arguments: endpoint, table. */
public class UploadRows {
  public static void main(String[] arguments) throws Exception {
    Odps odps = new Odps(new AliyunAccount("dummy-ak", "dummy-secret"));
    odps.setEndpoint(arguments[0]);
    odps.setDefaultProject("p");
    TableTunnel tunnel = new TableTunnel(odps);
    tunnel.setEndpoint(arguments[0].replace("/api", ""));
    var session = tunnel.createUploadSession("p", arguments[1]);
    var snappy = new CompressOption(CompressOption.CompressAlgorithm.ODPS_SNAPPY, 1, 0);
    var input = new InputStreamReader(System.in, StandardCharsets.UTF_8);
    try (RecordWriter writer = session.openRecordWriter(0, snappy)) {
      for (JsonElement row : JsonParser.parseReader(input).getAsJsonArray()) {
        Record record = session.newRecord();
        for (Column column : session.getSchema().getColumns()) {
          String name = column.getName();
          record.set(name, value(row.getAsJsonObject().get(name), column.getTypeInfo()));
        }
        writer.write(record);
      }
    }
    session.commit(new Long[] {0L});
    System.exit(0);
  }

  static Object value(JsonElement json, TypeInfo type) {
    if (json.isJsonNull()) {
      return null;
    }
    String text = json.isJsonPrimitive() ? json.getAsString() : json.toString();
    String number = text.replace("inf", "Infinity").replace("nan", "NaN");
    return switch (type.getOdpsType()) {
      case BOOLEAN -> json.getAsBoolean();
      case TINYINT -> json.getAsByte();
      case SMALLINT -> json.getAsShort();
      case INT -> json.getAsInt();
      case BIGINT -> json.getAsLong();
      case FLOAT -> Float.valueOf(number);
      case DOUBLE -> Double.valueOf(number);
      case DECIMAL -> json.getAsBigDecimal();
      case STRING -> text;
      case VARCHAR -> new Varchar(text);
      case CHAR -> new Char(text);
      case BINARY -> new Binary(HexFormat.of().parseHex(text));
      case JSON -> new SimpleJsonValue(json.toString());
      case DATE -> LocalDate.parse(text);
      case DATETIME -> LocalDateTime.parse(text).atZone(ZoneOffset.UTC);
      case TIMESTAMP -> LocalDateTime.parse(text).toInstant(ZoneOffset.UTC);
      case TIMESTAMP_NTZ -> LocalDateTime.parse(text);
      case ARRAY -> {
        var items = new ArrayList<Object>();
        for (JsonElement item : json.getAsJsonArray()) {
          items.add(value(item, ((ArrayTypeInfo) type).getElementTypeInfo()));
        }
        yield items;
      }
      case MAP -> {
        var map = (MapTypeInfo) type;
        var pairs = new LinkedHashMap<Object, Object>();
        for (JsonElement pair : json.getAsJsonArray()) {
          pairs.put(
              value(pair.getAsJsonArray().get(0), map.getKeyTypeInfo()),
              value(pair.getAsJsonArray().get(1), map.getValueTypeInfo()));
        }
        yield pairs;
      }
      case STRUCT -> {
        var struct = (StructTypeInfo) type;
        var members = new ArrayList<Object>();
        for (int index = 0; index < struct.getFieldCount(); index++) {
          JsonElement member = json.getAsJsonObject().get(struct.getFieldNames().get(index));
          members.add(value(member, struct.getFieldTypeInfos().get(index)));
        }
        yield new SimpleStruct(struct, members);
      }
      default -> throw new IllegalArgumentException(type.getTypeName());
    };
  }
}
