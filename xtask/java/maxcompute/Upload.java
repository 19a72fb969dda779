import com.aliyun.odps.Column;
import com.aliyun.odps.Odps;
import com.aliyun.odps.PartitionSpec;
import com.aliyun.odps.account.AliyunAccount;
import com.aliyun.odps.data.Record;
import com.aliyun.odps.data.RecordWriter;
import com.aliyun.odps.tunnel.TableTunnel;
import com.aliyun.odps.tunnel.io.CompressOption;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * The `upload` example of kakehi-maxcompute, written with Alibaba's SDK, and with its arguments.
 * The records are made beforehand, with strings as UTF-8 bytes, which is the SDK's fastest way.
 */
public class Upload {
  public static void main(String[] arguments) throws Exception {
    String endpoint = arguments[0], project = arguments[1], table = arguments[2];
    Odps odps =
        new Odps(
            new AliyunAccount(
                System.getenv("ALIBABA_CLOUD_ACCESS_KEY_ID"),
                System.getenv("ALIBABA_CLOUD_ACCESS_KEY_SECRET")));
    odps.setEndpoint(endpoint);
    odps.setDefaultProject(project);
    TableTunnel tunnel = new TableTunnel(odps);
    tunnel.setEndpoint(endpoint.replace("/api", ""));
    var session = tunnel.createUploadSession(project, table, new PartitionSpec(arguments[3]));

    List<Record> records = new ArrayList<>();
    for (String line : Files.readAllLines(Path.of(arguments[4]))) {
      JsonObject row = JsonParser.parseString(line).getAsJsonObject();
      Record record = session.newRecord();
      for (Column column : session.getSchema().getColumns()) {
        record.set(column.getName(), value(row.get(column.getName()), column));
      }
      records.add(record);
    }

    var snappy = new CompressOption(CompressOption.CompressAlgorithm.ODPS_SNAPPY, 1, 0);
    int times = Integer.parseInt(arguments[5]);
    for (int id = 0; id < times; id++) {
      try (RecordWriter writer = session.openRecordWriter(id, snappy)) {
        for (Record record : records) {
          writer.write(record);
        }
      }
    }
    session.commit();
    System.out.println((long) times * records.size());
    System.exit(0);
  }

  static Object value(JsonElement json, Column column) {
    if (json == null || json.isJsonNull()) {
      return null;
    }
    return switch (column.getTypeInfo().getOdpsType()) {
      case BOOLEAN -> json.getAsBoolean();
      case INT -> json.getAsInt();
      case BIGINT -> json.getAsLong();
      case DOUBLE -> json.getAsDouble();
      case DECIMAL -> json.getAsBigDecimal();
      case STRING -> json.getAsString().getBytes(StandardCharsets.UTF_8);
      default -> throw new IllegalArgumentException(column.getTypeInfo().getTypeName());
    };
  }
}
