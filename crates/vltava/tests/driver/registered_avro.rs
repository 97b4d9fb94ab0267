//! Types whose codec comes from `registered_avro!`.

use serde::{Deserialize, Serialize};
use vltava::{Result, prelude::*, testing::TestDriver};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Price {
    cents: i64,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Order {
    price: Price,
}

const PRICE: &str = r#"{"type": "record", "name": "Price", "fields": [{"name": "cents", "type": "long"}]}"#;
const ORDER: &str = r#"{"type": "record", "name": "Order", "fields": [{"name": "price", "type": "Price"}]}"#;

vltava::registered_avro!(Price, PRICE);
vltava::registered_avro!(Order, ORDER, "Price" => Price);

#[test]
fn a_type_with_a_reference_is_read_and_written_in_the_registrys_framing() -> Result<()> {
    let (orders, prices) = (Topic::<(), Order>::new("orders"), Topic::<(), Price>::new("prices"));
    let mut driver = TestDriver::of(|builder| builder.stream(&orders).map_values(|order| order.price).to(&prices))?;
    driver.pipe(&orders, (), Order { price: Price { cents: 21 } })?;
    let written = driver.read_values(&Topic::<(), Vec<u8>>::new("prices"))?;
    assert!(matches!(written.concat()[..], [0, _, _, _, _, 42]), "{written:?}");
    Ok(())
}
