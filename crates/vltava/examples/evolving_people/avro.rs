//! Both versions of a person, in Avro.

use serde::{Deserialize, Serialize};
use vltava::codec::{Avro, HasSchema, Registered, Schema};
use vltava::prelude::*;

use crate::{News, Person};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct First {
    user_name: String,
    birthday: Option<i32>,
    friends: Vec<String>,
}

impl HasSchema for First {
    fn schema() -> Schema {
        Schema::avro(include_str!("schemas/person_1.avsc"))
    }
}

impl Codable for First {
    type Codec = Registered<Avro>;
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Second {
    user_name: String,
    birthday: Option<i32>,
    friends: Vec<String>,
    lives_in: Option<String>,
}

impl HasSchema for Second {
    fn schema() -> Schema {
        Schema::avro(include_str!("schemas/person_2.avsc"))
    }
}

impl Codable for Second {
    type Codec = Registered<Avro>;
}

impl Person for First {
    fn hear(&mut self, news: News) {
        match news {
            News::Joined { name, birthday } => (self.user_name, self.birthday) = (name, Some(birthday)),
            News::Befriended(friend) => self.friends.push(friend),
            News::Moved(_) => {}
        }
    }
}

impl Person for Second {
    fn hear(&mut self, news: News) {
        match news {
            News::Joined { name, birthday } => (self.user_name, self.birthday) = (name, Some(birthday)),
            News::Befriended(friend) => self.friends.push(friend),
            News::Moved(town) => self.lives_in = Some(town),
        }
    }
}
