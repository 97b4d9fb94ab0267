//! An application with an async step, which the demo lacks, so that `cargo xtask deploy` sees those metrics too.

use vltava::prelude::*;
use vltava_http::Http;

fn main() -> vltava::Result<()> {
    let (config, numbers) = (Config::from_env("async-step")?, Topic::<Text, i64>::new("numbers"));
    let cluster = Cluster::connect(&config)?;
    cluster.create_topic(&numbers, 1)?;
    cluster.send(&numbers, [("one".into(), 1)])?;

    let builder = Builder::new();
    builder.stream(&numbers).for_each_async(Calls::named("call"), async |_, _| Ok(()));
    let mut app = App::new(builder.build()?, config)?;
    Http::new().serve(&mut app)?;
    app.run()
}
