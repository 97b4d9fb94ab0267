<!-- Avro's and Protobuf's jars and compilers, for the race of formats. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>vltava</groupId>
  <artifactId>format-jars</artifactId>
  <version>1</version>
  <properties>
    <protobuf.version>4.36.2</protobuf.version>
  </properties>
  <dependencies>
    <dependency><groupId>org.apache.avro</groupId><artifactId>avro-compiler</artifactId><version>1.12.2</version></dependency>
    <dependency><groupId>com.google.protobuf</groupId><artifactId>protobuf-java</artifactId><version>${protobuf.version}</version></dependency>
    <dependency>
      <groupId>com.google.protobuf</groupId><artifactId>protoc</artifactId><version>${protobuf.version}</version>
      <type>exe</type><classifier>${platform}</classifier>
    </dependency>
  </dependencies>
</project>
