CREATE TABLE refunds (
    id     text COLLATE "C" PRIMARY KEY,
    day    text COLLATE "C" NOT NULL,
    route  text COLLATE "C" NOT NULL,
    payer  text COLLATE "C" NOT NULL,
    amount bigint NOT NULL
);
