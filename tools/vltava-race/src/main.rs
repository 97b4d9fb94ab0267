//! The benchmark's workloads, as a user would write them: `vltava-race WORKLOAD PROPERTIES_FILE`.

mod bids;

use std::error::Error;

use vltava::codec::{Avro, Builtin, Codec, Protobuf, Registered};
use vltava::prelude::*;

use crate::bids::{Bid, BidMessage};

/// Decodes each value, changes it and encodes it again.
fn convert<V: 'static>(
    builder: &Builder,
    topics: [String; 2],
    codec: impl Codec<V> + Copy,
    change: impl Fn(V) -> V + Send + Sync + 'static,
) {
    let [input, output] = topics.map(|name| Topic::<Text, V>::with_codecs(name, Builtin, codec));
    builder.stream(&input).map_values(change).to(&output);
}

/// Some twenty microseconds of work: FNV-1a, over and over.
fn stretch(text: &str) -> i64 {
    let round =
        |hash, _| text.bytes().fold(hash, |hash: i64, byte| (hash ^ i64::from(byte)).wrapping_mul(0x100_0000_01b3));
    (0..150).fold(0, round)
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, workload, properties] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: vltava-race WORKLOAD PROPERTIES_FILE".into());
    };
    let config = Config::from_file(properties)?;
    let application = config.get("application.id").ok_or("the properties file has no application.id")?;
    let [input, side, output] = ["in", "side", "out"].map(|role| format!("{application}-{role}"));
    let (texts, side) = (Topic::<Text, Text>::new(&input), Topic::<Text, Text>::new(side));
    let concat = |left: &Text, right: &Text| [left.as_str(), right].concat();

    let builder = Builder::new();
    match workload.as_str() {
        "filter" => builder
            .stream(&Topic::<Bytes, Bytes>::new(input))
            .filter(|_, value| value.first() != Some(&b'0'))
            .to(&Topic::new(output)),
        "json" => convert(&builder, [input, output], Json, Bid::in_euros),
        "avro" => convert(&builder, [input, output], Registered(Avro), Bid::in_euros),
        "protobuf" => convert(&builder, [input, output], Registered(Protobuf), BidMessage::in_euros),
        "wordcount" | "wordcount-combined" => {
            let words = builder.stream(&texts).flat_map_values(|line| line.to_lowercase().split(' '));
            let words = words.group_by(|_, word| word.clone());
            let counts =
                if workload == "wordcount" { words.count("counts") } else { words.combine_first().count("counts") };
            counts.to(&Topic::new(output))
        }
        "count" | "count-large" | "count-urls" => {
            builder.stream(&texts).group_by_key().count("counts").to(&Topic::new(output))
        }
        "hopping" | "hopping-60" => builder
            .stream(&texts)
            .group_by_key()
            .windowed_by(
                Hopping::of(60 * SECOND, if workload == "hopping" { 10 * SECOND } else { SECOND }).grace(5 * SECOND),
            )
            .count("counts")
            .to_stream()
            .select_key(|Windowed { key, window }, _| Text::format(format_args!("{key}@{}", window.start)))
            .to(&Topic::new(output)),
        "session" => builder
            .stream(&texts)
            .group_by_key()
            .windowed_by(Sessions::with_gap(2 * SECOND).grace(5 * SECOND))
            .count("counts")
            .to_stream()
            .select_key(|session, _| session.to_string())
            .to(&Topic::new(output)),
        "lookup" => {
            builder.stream(&texts).join("lookup", &builder.table(&side, "rows"), concat).to(&Topic::new(output))
        }
        "join" => builder
            .stream(&texts)
            .join("pairs", builder.stream(&side).within(JoinWindow::of(10 * SECOND).grace(60 * SECOND)), concat)
            .to(&Topic::new(output)),
        "costly" => builder.stream(&texts).map_values(|text| stretch(&text)).to(&Topic::new(output)),
        _ => return Err(format!("there is no workload `{workload}`").into()),
    }
    let mut app = App::new(builder.build()?, config)?;
    vltava_http::Http::new().serve(&mut app)?;
    Ok(app.run()?)
}
