ALTER TABLE "approvals" ADD COLUMN "amendment" text;--> statement-breakpoint
ALTER TABLE "approvals" ADD COLUMN "amends" text;--> statement-breakpoint
ALTER TABLE "approvals" ADD COLUMN "standing_scope" text;--> statement-breakpoint
ALTER TABLE "approvals" ADD COLUMN "standing_until" timestamp (3) with time zone;--> statement-breakpoint
ALTER TABLE "approvals" ADD COLUMN "standing_left" integer;--> statement-breakpoint
ALTER TABLE "approvals" ADD COLUMN "standing_ended_by" text;--> statement-breakpoint
ALTER TABLE "approvals" ADD COLUMN "covered_by" text;--> statement-breakpoint
CREATE INDEX "approvals_standing" ON "approvals" USING btree ("workspace_id","standing_until") WHERE standing_until is not null;