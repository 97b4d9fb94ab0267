<!-- Debezium's connector for PostgreSQL, which runs in Kafka Connect's worker. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>vltava</groupId>
  <artifactId>debezium-jars</artifactId>
  <version>1</version>
  <dependencies>
    <dependency><groupId>io.debezium</groupId><artifactId>debezium-connector-postgres</artifactId><version>3.7.1.Final</version></dependency>
  </dependencies>
</project>
