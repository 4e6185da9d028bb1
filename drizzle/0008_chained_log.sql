CREATE TABLE "checkpoints" (
	"workspace_id" text NOT NULL,
	"position" bigint NOT NULL,
	"token" text NOT NULL,
	CONSTRAINT "checkpoints_workspace_id_position_pk" PRIMARY KEY("workspace_id","position")
);
--> statement-breakpoint
CREATE TABLE "signing_keys" (
	"id" text PRIMARY KEY NOT NULL,
	"sealed_key" text NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "webhooks" (
	"id" text PRIMARY KEY NOT NULL,
	"workspace_id" text NOT NULL,
	"url" text NOT NULL,
	"sealed_secret" text NOT NULL,
	"types" text,
	"verdicts" text,
	"position" bigint NOT NULL,
	"last_error" text,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
DROP INDEX "approvals_retained";--> statement-breakpoint
ALTER TABLE "events" ADD COLUMN "content_hash" text;--> statement-breakpoint
ALTER TABLE "events" ADD COLUMN "hash" text;--> statement-breakpoint
ALTER TABLE "key_check" ADD COLUMN "adopted_at" timestamp (3) with time zone DEFAULT now() NOT NULL;--> statement-breakpoint
ALTER TABLE "workspaces" ADD COLUMN "event_retention_days" integer;--> statement-breakpoint
CREATE INDEX "approvals_erasable" ON "approvals" USING btree ("workspace_id","settled_at") WHERE settled_at is not null and (sealed_arguments is not null or agent_notes <> '{"agent_reason":null,"expected_result":null,"evidence":null}' or outcome like '%","summary":"%');--> statement-breakpoint
CREATE INDEX "events_with_summary" ON "events" USING btree ("workspace_id","at") WHERE type = 'outcome' and detail like '%"}' and position is not null;