<!-- Alibaba's Java SDK, whose blocks ours are compared with. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>kakehi</groupId>
  <artifactId>odps</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>com.aliyun.odps</groupId>
      <artifactId>odps-sdk-core</artifactId>
      <version>0.57.1-public</version>
    </dependency>
  </dependencies>
</project>
