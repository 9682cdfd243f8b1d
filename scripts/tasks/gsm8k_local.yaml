# GSM8K with no hub: run it in a folder that holds gsm8k_test.jsonl. No worked examples are shown.
task: gsm8k_local
dataset_path: json
dataset_kwargs:
  data_files: {test: gsm8k_test.jsonl}
test_split: test
output_type: generate_until
doc_to_text: "Question: {{question}}\nAnswer:"
doc_to_target: "{{answer.split('#### ')[-1]}}"
generation_kwargs: {until: ["Question:"], max_gen_toks: 48, do_sample: false}
filter_list:
  - name: last-number
    filter:
      - {function: regex, regex_pattern: "(-?[0-9][0-9,]*(?:\\.[0-9]+)?)", group_select: -1}
      - {function: take_first}
metric_list:
  - {metric: exact_match, aggregation: mean, higher_is_better: true, regexes_to_ignore: [","]}
