-- A database as schema version 1 wrote it, with made-up data. Never change this file.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('1');
CREATE TABLE assignment (
	id INTEGER NOT NULL,
	"key" VARCHAR NOT NULL,
	rater_id INTEGER NOT NULL,
	item_id INTEGER NOT NULL,
	pair_id INTEGER NOT NULL,
	first_on_left BOOLEAN NOT NULL,
	state VARCHAR NOT NULL,
	"conflict" JSON,
	revision INTEGER NOT NULL,
	draft JSON,
	created_at DATETIME NOT NULL,
	touched_at DATETIME NOT NULL,
	PRIMARY KEY (id),
	CONSTRAINT fk_assignment_item_id FOREIGN KEY(item_id) REFERENCES item (id) ON DELETE CASCADE,
	CONSTRAINT fk_assignment_pair_id FOREIGN KEY(pair_id) REFERENCES pair (id) ON DELETE CASCADE,
	CONSTRAINT fk_assignment_rater_id FOREIGN KEY(rater_id) REFERENCES rater (id) ON DELETE CASCADE,
	CONSTRAINT uq_assignment_key UNIQUE ("key"),
	CONSTRAINT uq_assignment_rater_id_item_id UNIQUE (rater_id, item_id)
);
INSERT INTO "assignment" VALUES(1,'a0dc09cda0fe2a6305b40d59',1,1,1,0,'rated','{"C1": 1, "C2": 2, "C3": 3}',1,NULL,'2026-12-25 10:28:39.882559','2026-12-25 10:28:39.912001');
CREATE TABLE event (
	id INTEGER NOT NULL,
	study_id INTEGER NOT NULL,
	action VARCHAR NOT NULL,
	created_at DATETIME NOT NULL,
	PRIMARY KEY (id),
	CONSTRAINT fk_event_study_id FOREIGN KEY(study_id) REFERENCES study (id) ON DELETE CASCADE
);
INSERT INTO "event" VALUES(1,1,'Created','2026-12-25 10:28:39.826006');
INSERT INTO "event" VALUES(2,1,'Revoked the link for rater-1','2026-12-25 10:28:39.924370');
CREATE TABLE item (
	id INTEGER NOT NULL,
	study_id INTEGER NOT NULL,
	role VARCHAR NOT NULL,
	"key" VARCHAR NOT NULL,
	prompt VARCHAR NOT NULL,
	canvas VARCHAR NOT NULL,
	extra JSON,
	seed INTEGER,
	answer VARCHAR,
	explanation VARCHAR NOT NULL,
	PRIMARY KEY (id),
	CONSTRAINT fk_item_study_id FOREIGN KEY(study_id) REFERENCES study (id) ON DELETE CASCADE,
	CONSTRAINT uq_item_study_id_role_key UNIQUE (study_id, role, "key")
);
INSERT INTO "item" VALUES(1,1,'study','poem','A poem?','{4}<style>serene</style>{4}','{}',89786238,NULL,'');
CREATE TABLE output (
	id INTEGER NOT NULL,
	item_id INTEGER NOT NULL,
	system_id INTEGER,
	text VARCHAR NOT NULL,
	marks JSON,
	self_naming VARCHAR NOT NULL,
	seed INTEGER,
	segments JSON,
	token_ids JSON,
	details JSON,
	PRIMARY KEY (id),
	CONSTRAINT fk_output_item_id FOREIGN KEY(item_id) REFERENCES item (id) ON DELETE CASCADE,
	CONSTRAINT fk_output_system_id FOREIGN KEY(system_id) REFERENCES system (id) ON DELETE CASCADE,
	CONSTRAINT uq_output_item_id_system_id UNIQUE (item_id, system_id)
);
INSERT INTO "output" VALUES(1,1,2,'home stone river stone under under old wind song river song old wind river old river wind under home under moves moves quiet old.  song light river moves stone old quiet quiet river light old song song song river wind song.','[131]','',89786238,'[{"kind": "generated", "text": " home stone river stone under under old wind song river song old wind river old river wind under home under moves moves quiet old. ", "anchor": null, "hidden": false}, {"kind": "anchor", "text": "serene", "anchor": "style", "hidden": true}, {"kind": "generated", "text": " song light river moves stone old quiet quiet river light old song song song river wind song. ", "anchor": null, "hidden": false}]','[5, 6, 7]','{"steps": 4321, "forwards": 8765, "seconds": 0.0, "triggers": 0, "notices": []}');
INSERT INTO "output" VALUES(2,1,1,'under river light light under song old wind moves song home stone stone quiet song song wind.  moves stone old wind old old moves river under moves quiet quiet song.','[95]','',89786238,'[{"kind": "generated", "text": " under river light light under song old wind moves song home stone stone quiet song song wind. ", "anchor": null, "hidden": false}, {"kind": "anchor", "text": "serene", "anchor": "style", "hidden": true}, {"kind": "generated", "text": " moves stone old wind old old moves river under moves quiet quiet song. ", "anchor": null, "hidden": false}]','[5, 6, 7]','{"steps": 4321, "forwards": 8765, "seconds": 0.0, "triggers": 0, "notices": []}');
CREATE TABLE pair (
	id INTEGER NOT NULL,
	study_id INTEGER NOT NULL,
	item_id INTEGER NOT NULL,
	first_id INTEGER NOT NULL,
	second_id INTEGER NOT NULL,
	matchup VARCHAR NOT NULL,
	held BOOLEAN NOT NULL,
	wanted INTEGER NOT NULL,
	shuffle INTEGER NOT NULL,
	PRIMARY KEY (id),
	CONSTRAINT fk_pair_first_id FOREIGN KEY(first_id) REFERENCES output (id) ON DELETE CASCADE,
	CONSTRAINT fk_pair_item_id FOREIGN KEY(item_id) REFERENCES item (id) ON DELETE CASCADE,
	CONSTRAINT fk_pair_second_id FOREIGN KEY(second_id) REFERENCES output (id) ON DELETE CASCADE,
	CONSTRAINT fk_pair_study_id FOREIGN KEY(study_id) REFERENCES study (id) ON DELETE CASCADE,
	CONSTRAINT uq_pair_first_id_second_id UNIQUE (first_id, second_id)
);
INSERT INTO "pair" VALUES(1,1,1,2,1,'S1-S2',0,2,986566824);
CREATE TABLE rater (
	id INTEGER NOT NULL,
	study_id INTEGER NOT NULL,
	label VARCHAR NOT NULL,
	kind VARCHAR NOT NULL,
	token_hash VARCHAR,
	started_at DATETIME,
	excluded BOOLEAN NOT NULL,
	excluded_at_unblinding BOOLEAN,
	details JSON,
	PRIMARY KEY (id),
	CONSTRAINT fk_rater_study_id FOREIGN KEY(study_id) REFERENCES study (id) ON DELETE CASCADE,
	CONSTRAINT uq_rater_study_id_label UNIQUE (study_id, label),
	CONSTRAINT uq_rater_token_hash UNIQUE (token_hash)
);
INSERT INTO "rater" VALUES(1,1,'rater-1','person',NULL,'2026-12-25 10:28:39.877500',0,NULL,NULL);
CREATE TABLE rating (
	id INTEGER NOT NULL,
	assignment_id INTEGER NOT NULL,
	revision INTEGER NOT NULL,
	choice VARCHAR,
	first_scores JSON,
	second_scores JSON,
	flagged BOOLEAN NOT NULL,
	comment VARCHAR NOT NULL,
	seconds FLOAT NOT NULL,
	created_at DATETIME NOT NULL,
	PRIMARY KEY (id),
	CONSTRAINT fk_rating_assignment_id FOREIGN KEY(assignment_id) REFERENCES assignment (id) ON DELETE CASCADE,
	CONSTRAINT uq_rating_assignment_id_revision UNIQUE (assignment_id, revision)
);
INSERT INTO "rating" VALUES(1,1,1,'tie','{"D1a": 0, "D1b": 1, "D1c": 2, "D2a": 3, "D2b": 4, "D2c": 5, "D3a": 6, "D3b": 7, "D4a": 0, "D4b": 1, "meta_commentary": 0}','{"D1a": 0, "D1b": 1, "D1c": 2, "D2a": 3, "D2b": 4, "D2c": 5, "D3a": 6, "D3b": 7, "D4a": 0, "D4b": 1, "meta_commentary": 0}',0,'',0.0,'2026-12-25 10:28:39.911672');
CREATE TABLE saved_item (
	id INTEGER NOT NULL,
	"key" VARCHAR NOT NULL,
	prompt VARCHAR NOT NULL,
	canvas VARCHAR NOT NULL,
	extra JSON,
	PRIMARY KEY (id),
	CONSTRAINT uq_saved_item_key UNIQUE ("key")
);
CREATE TABLE study (
	id INTEGER NOT NULL,
	name VARCHAR NOT NULL,
	kind VARCHAR NOT NULL,
	purpose VARCHAR NOT NULL,
	raters_per_pair INTEGER NOT NULL,
	item_count INTEGER NOT NULL,
	instructions VARCHAR NOT NULL,
	open_link_hash VARCHAR,
	created_at DATETIME NOT NULL,
	closed_at DATETIME,
	unblinded_at DATETIME,
	PRIMARY KEY (id),
	CONSTRAINT uq_study_name UNIQUE (name),
	CONSTRAINT uq_study_open_link_hash UNIQUE (open_link_hash)
);
INSERT INTO "study" VALUES(1,'trial','rubric','evaluate',3,1,'',NULL,'2026-12-25 10:28:39.818069',NULL,NULL);
CREATE TABLE system (
	id INTEGER NOT NULL,
	study_id INTEGER NOT NULL,
	code VARCHAR NOT NULL,
	name VARCHAR NOT NULL,
	position INTEGER NOT NULL,
	recipe JSON,
	provenance JSON,
	PRIMARY KEY (id),
	CONSTRAINT fk_system_study_id FOREIGN KEY(study_id) REFERENCES study (id) ON DELETE CASCADE,
	CONSTRAINT uq_system_study_id_code UNIQUE (study_id, code),
	CONSTRAINT uq_system_study_id_name UNIQUE (study_id, name)
);
INSERT INTO "system" VALUES(1,1,'S1','quillback',1,'{"options": {"temperature": 0.25, "adapter": "starter"}, "seed_offset": 0}','{"model": "fake-backbone", "adapter_hash": "hash-of-quillback", "temperature": 0.25, "adapter": "starter"}');
INSERT INTO "system" VALUES(2,1,'S2','zephyrine',0,'{"options": {"adapter": "none"}, "seed_offset": 0}','{"model": "fake-backbone", "adapter_hash": "hash-of-zephyrine", "adapter": "none"}');
CREATE INDEX ix_event_study_id ON event (study_id);
CREATE INDEX ix_output_system_id ON output (system_id);
CREATE INDEX ix_pair_item_id ON pair (item_id);
CREATE INDEX ix_pair_queue ON pair (study_id, wanted, shuffle);
CREATE INDEX ix_pair_second_id ON pair (second_id);
CREATE INDEX ix_assignment_item_id ON assignment (item_id);
CREATE INDEX ix_assignment_pair_id ON assignment (pair_id);
CREATE INDEX ix_assignment_state ON assignment (state, touched_at);
COMMIT;
