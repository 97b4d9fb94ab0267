//! Keeps shopping carts in state that stays small: a click that is sent twice counts once, a click writes one line of its
//! cart and not all of it, and a line that has been left alone for a day is forgotten.

use vltava::prelude::*;
use vltava::testing::TestDriver;

/// Adds each click's product to its customer's cart, and forwards the cart.
struct Carts {
    lines: MapStore<Text, Text, i64>,
}

impl Processor<Text, (i64, Text)> for Carts {
    type Key = Text;
    type Value = String;

    fn process(&mut self, click: Record<Text, (i64, Text)>, context: &mut Context<Text, String>) -> vltava::Result<()> {
        let (customer, (_, product)) = (&click.key, &click.value);
        self.lines.update(customer, product, |count| *count.get_or_insert(0) += 1)?;
        let lines = self.lines.iter(customer)?.map(|line| line.map(|(product, count)| format!("{count} {product}")));
        let cart = lines.collect::<vltava::Result<Vec<_>>>()?.join(", ");
        context.forward(click.map_value(|_| cart))
    }
}

/// The cart after each click that counts.
fn shop() -> vltava::Result<Vec<String>> {
    let clicks = Topic::<Text, (i64, Text)>::new("clicks"); // customer -> (click id, product)
    let carts = Topic::<Text, String>::new("carts");
    let mut driver = TestDriver::of(|builder| {
        builder
            .stream(&clicks)
            .deduplicate_by("clicks", 10 * MINUTE, |_, (id, _)| *id)
            .process(Store::new("lines").ttl(DAY).maps(), |lines| Carts { lines })
            .to(&carts);
    })?;
    for (id, product, hour) in [(1, "tea", 0), (1, "tea", 0), (2, "milk", 5), (3, "milk", 6), (4, "jam", 25)] {
        driver.pipe_at(&clicks, "ada", (id, product.into()), hour * 3_600_000)?;
    }
    driver.read_values(&carts)
}

fn main() -> vltava::Result<()> {
    shop().map(|carts| println!("{}", carts.join("\n")))
}

#[test]
fn the_repeated_click_and_the_old_line_are_gone() {
    assert_eq!(shop().unwrap(), ["1 tea", "1 milk, 1 tea", "2 milk, 1 tea", "1 jam, 2 milk"]);
}
