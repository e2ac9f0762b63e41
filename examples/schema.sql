-- The tables of both shops. An order's "once" is set only by a shop that has the database guard it too.
CREATE TABLE items (id bigint PRIMARY KEY, stock integer NOT NULL, fence bigint NOT NULL DEFAULT 0);
CREATE TABLE orders (id bigint NOT NULL, once bigint UNIQUE);
CREATE INDEX ON orders (id);
