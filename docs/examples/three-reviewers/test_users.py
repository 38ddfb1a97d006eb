import sqlite3

from users import find


def test_a_user_is_found_by_name():
    db = sqlite3.connect(":memory:")
    db.executescript("CREATE TABLE users (id, name); INSERT INTO users VALUES (7, 'ada')")
    assert (find(db, "ada"), find(db, "bob")) == (7, None)
