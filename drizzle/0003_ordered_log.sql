DROP INDEX "events_retained";--> statement-breakpoint
ALTER TABLE "approvals" ADD COLUMN "sealed_view" text;--> statement-breakpoint
ALTER TABLE "events" ADD COLUMN "position" bigint;--> statement-breakpoint
ALTER TABLE "policies" ADD COLUMN "source" text;--> statement-breakpoint
CREATE INDEX "approvals_all" ON "approvals" USING btree ("workspace_id","seq");--> statement-breakpoint
CREATE INDEX "approvals_unreported" ON "approvals" USING btree ("workspace_id","seq") WHERE claimed_at is not null and outcome is null;--> statement-breakpoint
CREATE INDEX "events_unpositioned" ON "events" USING btree ("seq") WHERE position is null;--> statement-breakpoint
CREATE UNIQUE INDEX "events_in_order" ON "events" USING btree ("workspace_id","position") WHERE position is not null;--> statement-breakpoint
CREATE INDEX "events_by_type" ON "events" USING btree ("workspace_id","type","position") WHERE position is not null;--> statement-breakpoint
CREATE INDEX "events_by_verdict" ON "events" USING btree ("workspace_id","verdict","position") WHERE position is not null;--> statement-breakpoint
CREATE INDEX "events_by_agent" ON "events" USING btree ("workspace_id","agent","position") WHERE position is not null;--> statement-breakpoint
CREATE INDEX "events_by_tool" ON "events" USING btree ("workspace_id","tool","position") WHERE position is not null;--> statement-breakpoint
CREATE INDEX "events_by_at" ON "events" USING btree ("workspace_id","at","position") WHERE position is not null;--> statement-breakpoint
CREATE INDEX "events_erasable" ON "events" USING btree ("workspace_id","at") WHERE sealed_copy is not null and position is not null;