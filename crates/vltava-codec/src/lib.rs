//! Turns Vltava's keys and values into bytes and back.
