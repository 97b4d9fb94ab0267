//! The benchmark's workloads, as a user would write them: `vltava-race WORKLOAD PROPERTIES_FILE`.

use std::error::Error;

use vltava::prelude::*;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, workload, properties] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: vltava-race WORKLOAD PROPERTIES_FILE".into());
    };
    let config = Config::from_file(properties)?;
    let application = config.get("application.id").ok_or("the properties file has no application.id")?;
    let (input, output) = (format!("{application}-in"), format!("{application}-out"));
    let texts = Topic::<Text, Text>::new(&input);

    let builder = Builder::new();
    match workload.as_str() {
        "filter" => builder
            .stream(&Topic::<Bytes, Bytes>::new(input))
            .filter(|_, value| value.first() != Some(&b'0'))
            .to(&Topic::new(output)),
        "wordcount" => builder
            .stream(&texts)
            .flat_map_values(|line| line.to_lowercase().split(' '))
            .group_by(|_, word| word.clone())
            .count("counts")
            .to_stream()
            .to(&Topic::new(output)),
        "count" | "count-large" => {
            builder.stream(&texts).group_by_key().count("counts").to_stream().to(&Topic::new(output))
        }
        _ => return Err(format!("there is no workload `{workload}`").into()),
    }
    Ok(App::new(builder.build()?, config)?.run()?)
}
