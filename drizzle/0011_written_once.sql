CREATE TABLE "standing_approvals" (
	"id" text PRIMARY KEY NOT NULL,
	"workspace_id" text NOT NULL,
	"agent" text NOT NULL,
	"scope" text,
	"commands" text[] DEFAULT '{}' NOT NULL,
	"granted_by" text NOT NULL,
	"calls" integer NOT NULL,
	"uses" integer DEFAULT 0 NOT NULL,
	"expires_at" timestamp (3) with time zone NOT NULL,
	"ended_by" text
);
--> statement-breakpoint
CREATE TABLE "links" (
	"workspace_id" text NOT NULL,
	"position" bigint NOT NULL,
	"seq" bigint NOT NULL,
	"hash" text NOT NULL,
	CONSTRAINT "links_workspace_id_position_pk" PRIMARY KEY("workspace_id","position")
);
--> statement-breakpoint
CREATE TABLE "unlinked_events" (
	"workspace_id" text NOT NULL,
	"seq" bigint NOT NULL,
	CONSTRAINT "unlinked_events_workspace_id_seq_pk" PRIMARY KEY("workspace_id","seq")
);
--> statement-breakpoint
CREATE TABLE "database_identity" (
	"fingerprint" text NOT NULL
);
--> statement-breakpoint
DROP INDEX "approvals_standing";
--> statement-breakpoint
DROP INDEX "events_unpositioned";
--> statement-breakpoint
DROP INDEX "events_in_order";
--> statement-breakpoint
DROP INDEX "events_with_summary";
--> statement-breakpoint
DROP INDEX "approvals_spent";
--> statement-breakpoint
DROP INDEX "approvals_rejected";
--> statement-breakpoint
DROP INDEX "approvals_unreported";
--> statement-breakpoint
DROP INDEX "approvals_erasable";
--> statement-breakpoint
DROP INDEX "events_by_type";
--> statement-breakpoint
DROP INDEX "events_by_verdict";
--> statement-breakpoint
DROP INDEX "events_by_agent";
--> statement-breakpoint
DROP INDEX "events_by_tool";
--> statement-breakpoint
DROP INDEX "events_by_at";
--> statement-breakpoint
DROP INDEX "events_by_call_id";
--> statement-breakpoint
DROP INDEX "events_erasable";
--> statement-breakpoint
-- A string member of stored JSON, as JSON. The json type cannot read these texts, because one may hold a NUL.
CREATE FUNCTION "holdpoint_member"(doc text, name text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
	SELECT substring(substr(doc, nullif(strpos(doc, '"' || name || '":"'), 0) + length(name) + 3) FROM '^"(?:[^"\\]|\\.)*"')
$$;
--> statement-breakpoint
-- The server encrypts what these two tables hold, and then drops them.
CREATE TABLE "old_approvals" AS
	SELECT id, agent_notes, outcome, amendment, holdpoint_member(ruling, 'maskedTarget') AS masked_target FROM approvals;
--> statement-breakpoint
ALTER TABLE "old_approvals" ADD PRIMARY KEY ("id");
--> statement-breakpoint
CREATE TABLE "old_events" AS
	SELECT seq, workspace_id, call, CASE WHEN type = 'outcome' THEN holdpoint_member(detail, 'summary') END AS summary, sealed_copy
	FROM events WHERE (type = 'outcome' AND strpos(detail, '"summary":"') > 0) OR (position IS NULL AND sealed_copy IS NOT NULL);
--> statement-breakpoint
ALTER TABLE "old_events" ADD PRIMARY KEY ("seq");
--> statement-breakpoint
INSERT INTO "standing_approvals" (id, workspace_id, agent, scope, granted_by, calls, uses, expires_at, ended_by)
	SELECT id, workspace_id, agent, standing_scope, decided_by, calls, calls - standing_left, standing_until, standing_ended_by
	FROM approvals, LATERAL (SELECT substring(ruling FROM '"standing":\{"maxSeconds":\d+,"calls":(\d+)')::int AS calls) AS rule
	WHERE standing_until IS NOT NULL;
--> statement-breakpoint
INSERT INTO "links" (workspace_id, position, seq, hash)
	SELECT workspace_id, position, seq, coalesce(hash, '') FROM events WHERE position IS NOT NULL;
--> statement-breakpoint
INSERT INTO "unlinked_events" (workspace_id, seq) SELECT workspace_id, seq FROM events WHERE position IS NULL;
--> statement-breakpoint
UPDATE "limit_uses" SET label = coalesce(label, ''), amount = coalesce(amount, calls) WHERE label IS NULL OR amount IS NULL;
--> statement-breakpoint
ALTER TABLE "limit_uses" ALTER COLUMN "label" SET NOT NULL;
--> statement-breakpoint
ALTER TABLE "limit_uses" ALTER COLUMN "amount" SET NOT NULL;
--> statement-breakpoint
ALTER TABLE "limit_uses" DROP COLUMN "calls";
--> statement-breakpoint
ALTER TABLE "approvals" ADD COLUMN "requester" text;
--> statement-breakpoint
ALTER TABLE "approvals" ADD COLUMN "is_masked" boolean DEFAULT false NOT NULL;
--> statement-breakpoint
ALTER TABLE "approvals" ADD COLUMN "sealed_notes" text;
--> statement-breakpoint
ALTER TABLE "approvals" ADD COLUMN "target" text;
--> statement-breakpoint
ALTER TABLE "approvals" ADD COLUMN "tool" text;
--> statement-breakpoint
ALTER TABLE "approvals" ADD COLUMN "run_id" text;
--> statement-breakpoint
ALTER TABLE "approvals" ADD COLUMN "rule" text;
--> statement-breakpoint
ALTER TABLE "approvals" ADD COLUMN "reason_code" text;
--> statement-breakpoint
ALTER TABLE "approvals" ADD COLUMN "risk" text;
--> statement-breakpoint
ALTER TABLE "approvals" ADD COLUMN "outcome_status" text;
--> statement-breakpoint
ALTER TABLE "approvals" ADD COLUMN "outcome_at" timestamp (3) with time zone;
--> statement-breakpoint
ALTER TABLE "approvals" ADD COLUMN "amended_as" text;
--> statement-breakpoint
ALTER TABLE "events" ADD COLUMN "run_id" text;
--> statement-breakpoint
ALTER TABLE "events" ADD COLUMN "call_id" text;
--> statement-breakpoint
ALTER TABLE "events" ADD COLUMN "rule" text;
--> statement-breakpoint
ALTER TABLE "events" ADD COLUMN "policy_version" integer;
--> statement-breakpoint
ALTER TABLE "events" ADD COLUMN "shadowed" text;
--> statement-breakpoint
UPDATE "approvals" SET
	tool = holdpoint_member(bound, 'tool_name')::json #>> '{}',
	run_id = holdpoint_member(bound, 'run_id'),
	rule = holdpoint_member(ruling, 'label'),
	reason_code = btrim(holdpoint_member(ruling, 'reasonCode'), '"'),
	risk = btrim(holdpoint_member(ruling, 'risk'), '"'),
	outcome_status = btrim(holdpoint_member(outcome, 'status'), '"'),
	outcome_at = btrim(holdpoint_member(outcome, 'at'), '"')::timestamptz,
	amended_as = btrim(holdpoint_member(amendment, 'approval_id'), '"'),
	state = CASE WHEN amendment IS NULL THEN state ELSE 'amended' END;
--> statement-breakpoint
UPDATE "approvals" SET requester = keys.slack_user_id FROM keys
	WHERE (keys.workspace_id, keys.name, keys.role) = (approvals.workspace_id, approvals.agent, 'gateway')
		AND keys.slack_user_id = btrim(holdpoint_member(bound, 'on_behalf_of'), '"');
--> statement-breakpoint
ALTER TABLE "approvals" ALTER COLUMN "tool" SET NOT NULL, ALTER COLUMN "rule" SET NOT NULL, ALTER COLUMN "reason_code" SET NOT NULL;
--> statement-breakpoint
ALTER TABLE "approvals" DROP COLUMN "agent_notes";
--> statement-breakpoint
ALTER TABLE "approvals" DROP COLUMN "outcome";
--> statement-breakpoint
ALTER TABLE "approvals" DROP COLUMN "amendment";
--> statement-breakpoint
ALTER TABLE "approvals" DROP COLUMN "standing_scope";
--> statement-breakpoint
ALTER TABLE "approvals" DROP COLUMN "standing_until";
--> statement-breakpoint
ALTER TABLE "approvals" DROP COLUMN "standing_left";
--> statement-breakpoint
ALTER TABLE "approvals" DROP COLUMN "standing_ended_by";
--> statement-breakpoint
ALTER TABLE "events" DROP COLUMN "position";
--> statement-breakpoint
ALTER TABLE "events" DROP COLUMN "hash";
--> statement-breakpoint
-- One rewrite fills the new columns, and leaves no dead copy of a summary behind. No hashed field changes.
ALTER TABLE "events"
	ALTER COLUMN "detail" TYPE text USING CASE WHEN type = 'outcome' THEN coalesce(replace(detail, ',"summary":' || holdpoint_member(detail, 'summary'), ''), detail) ELSE detail END,
	ALTER COLUMN "run_id" TYPE text USING holdpoint_member(detail, 'run_id'),
	ALTER COLUMN "call_id" TYPE text USING holdpoint_member(detail, 'call_id'),
	ALTER COLUMN "rule" TYPE text USING holdpoint_member(detail, 'rule'),
	ALTER COLUMN "shadowed" TYPE text USING btrim(holdpoint_member(detail, 'shadowed'), '"'),
	ALTER COLUMN "policy_version" TYPE integer USING CASE WHEN type = 'evaluated' THEN substring(split_part(detail, '"policy_version":', 2) FROM '^\d{1,9}')::int END;
--> statement-breakpoint
DROP FUNCTION "holdpoint_member";
--> statement-breakpoint
CREATE INDEX "standing_approvals_in_force" ON "standing_approvals" USING btree ("workspace_id","expires_at");
--> statement-breakpoint
CREATE UNIQUE INDEX "links_of_event" ON "links" USING btree ("seq");
--> statement-breakpoint
CREATE INDEX "approvals_spent" ON "approvals" USING btree ("call_hash") WHERE claimed_at is not null or state in ('rejected', 'amended');
--> statement-breakpoint
CREATE INDEX "approvals_rejected" ON "approvals" USING btree ("intent_hash","decided_at") WHERE state in ('rejected', 'amended');
--> statement-breakpoint
CREATE INDEX "approvals_unreported" ON "approvals" USING btree ("workspace_id","seq") WHERE claimed_at is not null and outcome_status is null;
--> statement-breakpoint
CREATE INDEX "approvals_erasable" ON "approvals" USING btree ("workspace_id","settled_at") WHERE settled_at is not null and (sealed_arguments is not null or sealed_notes is not null);
--> statement-breakpoint
CREATE INDEX "events_by_type" ON "events" USING btree ("workspace_id","type","seq") WHERE type not in ('evaluated', 'outcome');
--> statement-breakpoint
CREATE INDEX "events_by_verdict" ON "events" USING btree ("workspace_id","verdict","seq") WHERE verdict <> 'allow';
--> statement-breakpoint
CREATE INDEX "events_by_agent" ON "events" USING btree ("workspace_id","agent","seq") WHERE agent is not null;
--> statement-breakpoint
CREATE INDEX "events_by_tool" ON "events" USING btree ("workspace_id","tool","seq") WHERE tool is not null;
--> statement-breakpoint
CREATE INDEX "events_by_at" ON "events" USING brin ("at");
--> statement-breakpoint
CREATE INDEX "events_by_call_id" ON "events" USING btree (left(call_id, 100)) WHERE call_id is not null;
--> statement-breakpoint
CREATE INDEX "events_erasable" ON "events" USING btree ("workspace_id","at") WHERE sealed_copy is not null;
