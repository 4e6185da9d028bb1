CREATE TABLE "costs" (
	"workspace_id" text NOT NULL,
	"agent" text NOT NULL,
	"run_id" text,
	"run_hash" text NOT NULL,
	"report_hash" text,
	"model" text,
	"cents" numeric,
	"at" timestamp (3) with time zone DEFAULT clock_timestamp() NOT NULL
);
--> statement-breakpoint
CREATE INDEX "costs_of_run" ON "costs" USING btree ("run_hash","at");--> statement-breakpoint
CREATE INDEX "costs_listed" ON "costs" USING btree ("workspace_id","at");--> statement-breakpoint
CREATE UNIQUE INDEX "costs_once" ON "costs" USING btree ("report_hash") WHERE report_hash is not null;