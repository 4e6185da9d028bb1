CREATE TABLE "approvals" (
	"id" text PRIMARY KEY NOT NULL,
	"seq" bigint GENERATED ALWAYS AS IDENTITY (sequence name "approvals_seq_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"workspace_id" text NOT NULL,
	"agent" text NOT NULL,
	"call_hash" text NOT NULL,
	"intent_hash" text NOT NULL,
	"has_call_id" boolean NOT NULL,
	"args_hash" text NOT NULL,
	"sealed_arguments" text,
	"bound" text NOT NULL,
	"words" text NOT NULL,
	"grounds" text NOT NULL,
	"terms" text NOT NULL,
	"policy_version" integer NOT NULL,
	"state" text DEFAULT 'pending' NOT NULL,
	"votes" text DEFAULT '[]' NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	"expires_at" timestamp (3) with time zone,
	"escalates_at" timestamp (3) with time zone,
	"escalated" boolean DEFAULT false NOT NULL,
	"deadline" timestamp (3) with time zone,
	"decided_at" timestamp (3) with time zone,
	"decided_by" text,
	"reason" text,
	"claimed_at" timestamp (3) with time zone,
	"claim_token_hash" text,
	"outcome" text,
	"settled_at" timestamp (3) with time zone
);
--> statement-breakpoint
CREATE TABLE "cards" (
	"approval_id" text NOT NULL,
	"team_id" text NOT NULL,
	"channel" text NOT NULL,
	"ts" text NOT NULL,
	"escalation" boolean NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "cards_approval_id_channel_ts_pk" PRIMARY KEY("approval_id","channel","ts")
);
--> statement-breakpoint
CREATE TABLE "events" (
	"seq" bigint GENERATED ALWAYS AS IDENTITY (sequence name "events_seq_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"workspace_id" text NOT NULL,
	"at" timestamp (3) with time zone DEFAULT clock_timestamp() NOT NULL,
	"type" text NOT NULL,
	"call" text,
	"actor" text NOT NULL,
	"agent" text,
	"tool" text,
	"verdict" text,
	"detail" text NOT NULL,
	"sealed_copy" text,
	CONSTRAINT "events_workspace_id_seq_pk" PRIMARY KEY("workspace_id","seq")
);
--> statement-breakpoint
CREATE TABLE "jobs" (
	"kind" text NOT NULL,
	"subject" text NOT NULL,
	"part" text NOT NULL,
	"lane" text NOT NULL,
	"priority" integer NOT NULL,
	"due_at" timestamp (3) with time zone NOT NULL,
	"run_at" timestamp (3) with time zone NOT NULL,
	"version" integer DEFAULT 1 NOT NULL,
	"lease" text,
	"failures" integer DEFAULT 0 NOT NULL,
	"error" text,
	CONSTRAINT "jobs_subject_kind_part_pk" PRIMARY KEY("subject","kind","part")
);
--> statement-breakpoint
CREATE TABLE "key_check" (
	"sealed" text NOT NULL
);
--> statement-breakpoint
CREATE TABLE "keys" (
	"id" text PRIMARY KEY NOT NULL,
	"workspace_id" text NOT NULL,
	"name" text NOT NULL,
	"role" text NOT NULL,
	"token_hash" text NOT NULL,
	"slack_user_id" text,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	"expires_at" timestamp (3) with time zone,
	"revoked_at" timestamp (3) with time zone,
	CONSTRAINT "keys_token_hash_unique" UNIQUE("token_hash")
);
--> statement-breakpoint
CREATE TABLE "lanes" (
	"name" text PRIMARY KEY NOT NULL,
	"workspace_id" text NOT NULL,
	"free_at" timestamp (3) with time zone DEFAULT 'epoch' NOT NULL,
	"paced_until" timestamp (3) with time zone DEFAULT 'epoch' NOT NULL,
	"failures" integer DEFAULT 0 NOT NULL,
	"error" text
);
--> statement-breakpoint
CREATE TABLE "limit_uses" (
	"counter" text NOT NULL,
	"calls" integer NOT NULL,
	"at" timestamp (3) with time zone NOT NULL,
	"expires_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "notices" (
	"seq" bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY (sequence name "notices_seq_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"workspace_id" text NOT NULL,
	"channel" text NOT NULL,
	"call" text NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "policies" (
	"workspace_id" text NOT NULL,
	"version" integer NOT NULL,
	"json" text NOT NULL,
	"created_by" text NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "policies_workspace_id_version_pk" PRIMARY KEY("workspace_id","version")
);
--> statement-breakpoint
CREATE TABLE "sessions" (
	"token_hash" text PRIMARY KEY NOT NULL,
	"key_hash" text NOT NULL,
	"expires_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "slack_installations" (
	"team_id" text PRIMARY KEY NOT NULL,
	"workspace_id" text NOT NULL,
	"sealed_token" text,
	"bot_user_id" text,
	"enterprise_id" text,
	"installed_at" timestamp (3) with time zone NOT NULL,
	CONSTRAINT "slack_installations_workspace_id_unique" UNIQUE("workspace_id")
);
--> statement-breakpoint
CREATE TABLE "workspaces" (
	"id" text PRIMARY KEY NOT NULL,
	"name" text NOT NULL,
	"sealed_secret" text,
	"slack_channel" text,
	"retention_days" integer,
	"policy_version" integer NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "workspaces_name_unique" UNIQUE("name")
);
--> statement-breakpoint
ALTER TABLE "keys" ADD CONSTRAINT "keys_workspace_id_workspaces_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspaces"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "policies" ADD CONSTRAINT "policies_workspace_id_workspaces_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspaces"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "slack_installations" ADD CONSTRAINT "slack_installations_workspace_id_workspaces_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspaces"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
CREATE UNIQUE INDEX "approvals_once" ON "approvals" USING btree ("call_hash") WHERE settled_at is null or (has_call_id and claimed_at is not null);--> statement-breakpoint
CREATE INDEX "approvals_spent" ON "approvals" USING btree ("call_hash") WHERE claimed_at is not null or state = 'rejected';--> statement-breakpoint
CREATE INDEX "approvals_rejected" ON "approvals" USING btree ("intent_hash","decided_at") WHERE state = 'rejected';--> statement-breakpoint
CREATE INDEX "approvals_listed" ON "approvals" USING btree ("workspace_id","state","seq");--> statement-breakpoint
CREATE INDEX "approvals_open" ON "approvals" USING btree ("workspace_id","agent","seq") WHERE claimed_at is null and state in ('pending', 'approved');--> statement-breakpoint
CREATE INDEX "approvals_due" ON "approvals" USING btree ("deadline") WHERE settled_at is null and deadline is not null;--> statement-breakpoint
CREATE INDEX "approvals_escalating" ON "approvals" USING btree ("escalates_at") WHERE state = 'pending' and escalates_at is not null and not escalated;--> statement-breakpoint
CREATE INDEX "approvals_retained" ON "approvals" USING btree ("workspace_id","settled_at") WHERE settled_at is not null and sealed_arguments is not null;--> statement-breakpoint
CREATE INDEX "events_of_call" ON "events" USING btree ("call");--> statement-breakpoint
CREATE UNIQUE INDEX "events_one_outcome" ON "events" USING btree ("call") WHERE type = 'outcome';--> statement-breakpoint
CREATE INDEX "events_retained" ON "events" USING btree ("workspace_id","at") WHERE sealed_copy is not null;--> statement-breakpoint
CREATE INDEX "jobs_next" ON "jobs" USING btree ("lane","priority","run_at");--> statement-breakpoint
CREATE INDEX "limit_uses_window" ON "limit_uses" USING btree ("counter","at");--> statement-breakpoint
CREATE INDEX "limit_uses_due" ON "limit_uses" USING btree ("expires_at");--> statement-breakpoint
CREATE INDEX "notices_waiting" ON "notices" USING btree ("workspace_id","channel","seq");