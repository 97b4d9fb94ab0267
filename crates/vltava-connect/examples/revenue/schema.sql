CREATE TABLE customers (
    id bigint PRIMARY KEY,
    name text NOT NULL,
    country text NOT NULL
);

CREATE TABLE revenue (
    country text,
    minute timestamptz,
    orders bigint NOT NULL,
    cents bigint NOT NULL,
    PRIMARY KEY (country, minute)
);
