/** The functions of PostgreSQL itself that only compute or look. None writes, signals, locks, sleeps or reads a file. */
export const HARMLESS_FUNCTIONS = new Set(
  `abs cbrt ceil ceiling degrees div exp floor gcd lcm ln log log10 mod pi pow power radians random round scale sign sqrt
  trunc width_bucket acos asin atan atan2 cos cot sin tan

  array_agg avg bit_and bit_or bool_and bool_or corr count covar_pop covar_samp every max min mode any_value
  percentile_cont percentile_disc regr_intercept regr_r2 regr_slope stddev stddev_pop stddev_samp string_agg sum
  var_pop var_samp variance

  cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number

  ascii bit_length btrim char_length character_length chr concat concat_ws convert_from convert_to decode encode format
  initcap is_normalized left length like_escape lower lpad ltrim md5 normalize octet_length overlay position quote_ident
  quote_literal quote_nullable regexp_count regexp_instr regexp_like regexp_match regexp_matches regexp_replace
  regexp_split_to_array regexp_split_to_table regexp_substr repeat replace reverse right rpad rtrim sha256 sha512
  similar_to_escape split_part starts_with string_to_array string_to_table strpos substr substring to_hex translate upper

  age clock_timestamp date date_bin date_part date_trunc extract isfinite justify_days justify_hours justify_interval
  make_date make_interval make_time make_timestamp make_timestamptz now overlaps statement_timestamp timezone to_char
  to_date to_number to_timestamp transaction_timestamp

  array_append array_cat array_dims array_length array_lower array_position array_positions array_prepend array_remove
  array_replace array_to_string array_upper cardinality generate_series generate_subscripts unnest
  daterange int4range int8range isempty numrange tsrange tstzrange

  array_to_json row_to_json to_json to_jsonb json_agg json_array_elements json_array_elements_text json_array_length
  json_build_array json_build_object json_each json_each_text json_extract_path json_extract_path_text json_object_agg
  json_object_keys json_strip_nulls json_to_record json_to_recordset json_typeof jsonb_agg jsonb_array_elements
  jsonb_array_elements_text jsonb_array_length jsonb_build_array jsonb_build_object jsonb_each jsonb_each_text
  jsonb_exists jsonb_extract_path jsonb_extract_path_text jsonb_insert jsonb_object_agg jsonb_object_keys
  jsonb_path_exists jsonb_path_match jsonb_path_query jsonb_path_query_array jsonb_path_query_first jsonb_pretty
  jsonb_set jsonb_strip_nulls jsonb_to_record jsonb_to_recordset jsonb_typeof

  phraseto_tsquery plainto_tsquery setweight to_tsquery to_tsvector ts_headline ts_rank ts_rank_cd websearch_to_tsquery

  col_description current_database current_schema current_schemas format_type gen_random_uuid host masklen num_nonnulls
  num_nulls obj_description pg_column_size pg_database_size pg_get_constraintdef pg_get_expr pg_get_indexdef
  pg_get_viewdef pg_indexes_size pg_relation_size pg_size_pretty pg_table_size pg_total_relation_size pg_typeof
  to_regclass uuidv4 uuidv7 version`.split(/\s+/),
)
