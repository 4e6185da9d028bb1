CREATE TABLE "kept_replies" (
	"id" text PRIMARY KEY NOT NULL,
	"request_hash" text NOT NULL,
	"approval_ids" text[] NOT NULL,
	"sealed_reply" text,
	"leased_until" timestamp (3) with time zone,
	"sent_at" timestamp (3) with time zone,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE INDEX "kept_replies_of_request" ON "kept_replies" USING btree ("request_hash");--> statement-breakpoint
CREATE INDEX "kept_replies_waiting" ON "kept_replies" USING btree ("id") WHERE sealed_reply is not null;--> statement-breakpoint
CREATE INDEX "kept_replies_ended" ON "kept_replies" USING btree ("created_at") WHERE sealed_reply is null;