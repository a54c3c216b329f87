-- A ledger as format 1 stored it, with throwaway keys. Every release must open it.
PRAGMA journal_mode = WAL;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE entries (
    number          INTEGER PRIMARY KEY,
    id              TEXT NOT NULL UNIQUE,
    payer           TEXT NOT NULL,
    -- These four are null for a call on an API key.
    network         TEXT,
    asset           TEXT,
    url             TEXT,
    payment         TEXT,
    amount          INTEGER NOT NULL CHECK (amount >= 0),
    route           TEXT NOT NULL,
    request         TEXT NOT NULL,
    funds           TEXT,
    idempotency_key TEXT,
    served_by       TEXT,
    created_at      INTEGER NOT NULL,
    state           TEXT NOT NULL,
    tx              TEXT,
    reason          TEXT,
    response        TEXT,
    answered_at     INTEGER,
    keep_until      INTEGER,
    check_at        INTEGER,
    holder          TEXT,
    lease_until     INTEGER NOT NULL,
    attended        INTEGER NOT NULL,
    delivered       INTEGER NOT NULL
) STRICT;
INSERT INTO "entries" VALUES(1,'8735009b60b8933d8c6da1e9178ae157','0x7f8Aa3980EED590E342DB50ceab409373eef7223','eip155:84532','0x036CbD53842c5426634e7929541eC2318f3dCF7e','https://run.example/api/code/execute','{"payload":{"signature":"0xfc56a334e849d49736a32e3c603cc305dabb338a16e5c317f982ae0a37c6931f06c48c333cf0cb9353f87cca3312820da5eb475b9b0ab4b9aa0d369824be716c1c","authorization":{"from":"0x7f8Aa3980EED590E342DB50ceab409373eef7223","to":"0x57a6f338Fa549B5C5Dd5A550cD430D9789F5726d","value":"100000","validAfter":"0","validBefore":"1798204466","nonce":"0xb643eaf673c9c4f62d15c93fbc14c6f1ffb153e3b2d79c639c16f695c01d81bd"}}}',100000,'/api/code/execute','7ae2ccdccb5c84eb3022e3f129f7f268929f212ff7a8a5408f9f8f8f5caff04f',NULL,NULL,NULL,1798204401172,'settled','0x877e48cf3c675b00220cbd82259e504a874383d5f17970359a67f806e21caa16',NULL,'3285e8aaaa66043ab65fbe9163bde3009f1d30b3cc6a5d9c14f3be29b0f96462',1798204401252,8109724401298,NULL,'778b0ab1d5bd208d02c20ab4507f1df9',1798204406298,1,1);
INSERT INTO "entries" VALUES(2,'cea349df229a01513e47fc97ebd3af67','0x7f8Aa3980EED590E342DB50ceab409373eef7223','eip155:84532','0x036CbD53842c5426634e7929541eC2318f3dCF7e','https://run.example/api/credits','{"payload":{"signature":"0x36fcbb155d59db803875cd2298e0fc4663a0fe066201dbf76c1112b27a2856417caa4fc48ce0d36e2d0631ab2b845f5ce9aaffad5c3edd946fa03c5140c6d1b71b","authorization":{"from":"0x7f8Aa3980EED590E342DB50ceab409373eef7223","to":"0x57a6f338Fa549B5C5Dd5A550cD430D9789F5726d","value":"500000","validAfter":"0","validBefore":"1798204701","nonce":"0x4dca33457fc6494124904b3f43949da671f3baa21cc3f49d11b24128fd06f781"}}}',500000,'/api/credits','bf65d3d9f0e55289f876a060d9f4b222fd1ef70444602a5721625686aa8970cc','67212462231402852f818d095bb0c2bf',NULL,NULL,1798204401318,'settled','0xc6caca5b46d38eaafe05bdcb9cde09aec09f7ca6fdbca8e65f3958716d4189b0',NULL,'1c7fedb203e860940b63b1e8cf8cbb047d34f77a5b00c035b61ee6eabf6f9116',1798204401381,8109724401381,NULL,'778b0ab1d5bd208d02c20ab4507f1df9',1798204406381,1,1);
CREATE TABLE key_usage (
    day    TEXT NOT NULL,
    route  TEXT NOT NULL,
    payer  TEXT NOT NULL,
    calls  INTEGER NOT NULL,
    amount INTEGER NOT NULL,
    PRIMARY KEY (day, route, payer)
) STRICT, WITHOUT ROWID;
INSERT INTO "key_usage" VALUES('2026-12-25','/api/code/execute','67212462231402852f818d095bb0c2bf',1,100000);
CREATE TABLE keys (
    id         TEXT PRIMARY KEY,
    name       TEXT,
    balance    INTEGER CHECK (balance >= 0),
    per_minute INTEGER,
    created_at INTEGER NOT NULL,
    revoked_at INTEGER
) STRICT, WITHOUT ROWID;
INSERT INTO "keys" VALUES('67212462231402852f818d095bb0c2bf',NULL,400000,NULL,1798204401379,NULL);
CREATE TABLE results (
    entry INTEGER PRIMARY KEY REFERENCES entries (number) ON DELETE CASCADE,
    body  BLOB NOT NULL
) STRICT;
INSERT INTO "results" VALUES(1,X'7B227374646F7574223A22656536343865346433613134633138375C6E222C22737464657272223A22222C2265786974436F6465223A302C226C616E6775616765223A22707974686F6E222C2276657273696F6E223A22332E31312E37222C22737461747573223A226F6B222C227369676E616C223A6E756C6C2C226C696D6974223A6E756C6C2C226D657373616765223A6E756C6C2C227472756E6361746564223A66616C73652C226475726174696F6E4D73223A332C226370754D73223A322C226D656D6F72794B62223A323034387D');
INSERT INTO "results" VALUES(2,X'7B2273756363657373223A747275652C2264617461223A7B2262616C616E6365223A22302E3530227D7D');
CREATE TABLE server (
    receipt_seed BLOB NOT NULL,
    probes       INTEGER NOT NULL DEFAULT 0
) STRICT;
INSERT INTO "server" VALUES(X'E95951B1A717B59F68681B2E8FBEC96FCE4700D03B9CFC627A95C080606E8384',0);
CREATE INDEX undelivered ON entries (payer, request) WHERE delivered = 0;
CREATE INDEX idempotent ON entries (payer, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX reserved ON entries (lease_until) WHERE state = 'reserved';
CREATE INDEX watched ON entries (state, check_at) WHERE check_at IS NOT NULL;
CREATE INDEX expiring ON entries (keep_until) WHERE keep_until IS NOT NULL;
CREATE INDEX payments_by_payer ON entries (payer, state, created_at) WHERE network IS NOT NULL;
CREATE INDEX payments_by_state ON entries (state, created_at) WHERE network IS NOT NULL;
CREATE INDEX payments_by_time ON entries (created_at, id) WHERE network IS NOT NULL;
COMMIT;
