ALTER TABLE "limit_uses" ADD COLUMN "label" text;--> statement-breakpoint
ALTER TABLE "limit_uses" ADD COLUMN "amount" numeric;--> statement-breakpoint
CREATE INDEX "limit_uses_by_label" ON "limit_uses" USING btree ("label","at");