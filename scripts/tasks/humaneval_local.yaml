# HumanEval with no hub: run it in a folder that holds humaneval.jsonl.
task: humaneval_local
dataset_path: json
dataset_kwargs:
  data_files: {test: humaneval.jsonl}
test_split: test
unsafe_code: true
output_type: generate_until
doc_to_text: "{{prompt}}"
doc_to_target: "{{canonical_solution}}"
generation_kwargs:
  until: ["\nclass", "\ndef", "\n#", "\nif", "\nprint"]
  max_gen_toks: 256
  do_sample: false
process_results: !function humaneval_check.score
metric_list:
  - {metric: pass@1, aggregation: mean, higher_is_better: true}
