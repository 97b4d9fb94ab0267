package race.formats;

import java.io.File;
import java.io.IOException;
import org.apache.avro.compiler.specific.SpecificCompiler;

/** Writes the classes of a schema, as the compiler's own `main` does only for a protocol. Arguments: SCHEMA DIRECTORY. */
public final class GenerateAvro {
    private GenerateAvro() {}

    public static void main(String[] args) throws IOException {
        SpecificCompiler.compileSchema(new File(args[0]), new File(args[1]));
    }
}
