-- Needs the strongest lock on the two tables that nodes use most.
ALTER TABLE sessions ADD COLUMN later text;
ALTER TABLE guards ADD COLUMN later text;
CREATE TABLE later (id integer GENERATED ALWAYS AS IDENTITY);
