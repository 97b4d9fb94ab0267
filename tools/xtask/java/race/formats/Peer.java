package race.formats;

import com.google.protobuf.CodedOutputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Properties;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.avro.specific.SpecificDatumReader;
import org.apache.avro.specific.SpecificDatumWriter;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;

/**
 * Decodes, changes and encodes bids on tuned Java Kafka Streams, with generated classes. It copies the registry's framing
 * from input to output, and so does less than Confluent's serdes would. Arguments: avro|protobuf PROPERTIES_FILE.
 */
public final class Peer {
    private static final int AVRO_FRAMING = 5, PROTOBUF_FRAMING = 6;

    private final SpecificDatumReader<auction.avro.Bid> reader = new SpecificDatumReader<>(auction.avro.Bid.class);
    private final SpecificDatumWriter<auction.avro.Bid> writer = new SpecificDatumWriter<>(auction.avro.Bid.class);
    private final ByteArrayOutputStream out = new ByteArrayOutputStream();
    private BinaryDecoder decoder;
    private BinaryEncoder encoder;

    public static void main(String[] args) throws IOException {
        // Avro's generated code, in place of a walk over the schema.
        System.setProperty("org.apache.avro.specific.use_custom_coders", "true");
        System.setProperty("org.apache.avro.fastread", "false");
        System.setProperty("org.apache.avro.SERIALIZABLE_PACKAGES", "auction.avro");
        Properties config = new Properties();
        race.Peer.tune(config, 128);
        config.load(Files.newBufferedReader(Path.of(args[1])));
        String app = config.getProperty("application.id");
        boolean isAvro = args[0].equals("avro");
        Peer peer = new Peer();
        StreamsBuilder builder = new StreamsBuilder();
        builder.stream(app + "-in", Consumed.with(Serdes.String(), Serdes.ByteArray())).mapValues(framed -> {
            try {
                return isAvro ? peer.avro(framed) : protobuf(framed);
            } catch (IOException bad) {
                throw new UncheckedIOException(bad);
            }
        }).to(app + "-out", Produced.with(Serdes.String(), Serdes.ByteArray()));
        new KafkaStreams(builder.build(), config).start();
    }

    private byte[] avro(byte[] framed) throws IOException {
        decoder = DecoderFactory.get().binaryDecoder(framed, AVRO_FRAMING, framed.length - AVRO_FRAMING, decoder);
        auction.avro.Bid bid = reader.read(null, decoder);
        bid.setPrice(bid.getPrice() * 908 / 1000);
        out.reset();
        out.write(framed, 0, AVRO_FRAMING);
        encoder = EncoderFactory.get().binaryEncoder(out, encoder);
        writer.write(bid, encoder);
        encoder.flush();
        return out.toByteArray();
    }

    private static byte[] protobuf(byte[] framed) throws IOException {
        var bid = auction.protobuf.Bid.parser().parseFrom(framed, PROTOBUF_FRAMING, framed.length - PROTOBUF_FRAMING);
        bid = bid.toBuilder().setPrice(bid.getPrice() * 908 / 1000).build();
        byte[] result = Arrays.copyOf(framed, PROTOBUF_FRAMING + bid.getSerializedSize());
        bid.writeTo(CodedOutputStream.newInstance(result, PROTOBUF_FRAMING, bid.getSerializedSize()));
        return result;
    }
}
