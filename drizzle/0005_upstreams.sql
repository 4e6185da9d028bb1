CREATE TABLE "gateway_memory" (
	"key" text PRIMARY KEY NOT NULL,
	"sealed_value" text NOT NULL,
	"expires_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "upstreams" (
	"workspace_id" text NOT NULL,
	"name" text NOT NULL,
	"settings" text NOT NULL,
	"sealed_credentials" text NOT NULL,
	"updated_at" timestamp (3) with time zone NOT NULL,
	CONSTRAINT "upstreams_workspace_id_name_pk" PRIMARY KEY("workspace_id","name")
);
--> statement-breakpoint
ALTER TABLE "upstreams" ADD CONSTRAINT "upstreams_workspace_id_workspaces_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspaces"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "gateway_memory_expiry" ON "gateway_memory" USING btree ("expires_at");