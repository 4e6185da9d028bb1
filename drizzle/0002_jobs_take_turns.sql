CREATE TABLE "backlog_messages" (
	"lane" text PRIMARY KEY NOT NULL,
	"channel" text NOT NULL,
	"ts" text NOT NULL
);
--> statement-breakpoint
DROP INDEX "jobs_next";--> statement-breakpoint
ALTER TABLE "jobs" ADD COLUMN "owner" text DEFAULT '' NOT NULL;--> statement-breakpoint
ALTER TABLE "jobs" ADD COLUMN "rank" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "recent_owners" text[] DEFAULT '{}' NOT NULL;--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "rank_is_next" boolean DEFAULT true NOT NULL;--> statement-breakpoint
CREATE INDEX "jobs_next" ON "jobs" USING btree ("lane","owner","priority","rank","run_at");