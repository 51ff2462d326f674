BEGIN TRANSACTION;
CREATE TABLE answers (digest TEXT PRIMARY KEY, stored REAL, answer TEXT);
INSERT INTO "answers" VALUES('2e995bf4021a5ba12a51101a59bca7aa',1.79875546829406976695e+09,'{"reply":{"text":"answer 0","usage":{"promptTokens":6,"completionTokens":3,"totalTokens":9},"finishReason":"stop"},"parts":"t8","cost":0.000012}');
INSERT INTO "answers" VALUES('d578b826fa20b77b36cc50eeabd3736e',1.79875546830301880833e+09,'{"reply":{"text":"answer 1","usage":{"promptTokens":6,"completionTokens":3,"totalTokens":9},"finishReason":"stop"},"parts":"t8","cost":0.000012}');
INSERT INTO "answers" VALUES('7153bd7e618d0582a45817462fe339ed',1.7987554683132102489e+09,'{"reply":{"text":"answer 2","usage":{"promptTokens":6,"completionTokens":3,"totalTokens":9},"finishReason":"stop"},"parts":"t8","cost":0.000012}');
CREATE TABLE claims (digest TEXT PRIMARY KEY, owner TEXT, until REAL);
CREATE INDEX answers_by_age ON answers (stored);
COMMIT;
PRAGMA user_version = 1;
