# A likelihood task that a small model can do: after the last step of a GSM8K solution, which
# of four numbers was its result? Chance is 25%. It tests reading, not arithmetic.
task: gsm8k_choice
dataset_path: json
dataset_kwargs:
  data_files: {test: gsm8k_test.jsonl}
test_split: test
output_type: multiple_choice
doc_to_text: "{{answer.split('####')[0].strip().split('\\n')[-1] | regex_replace('<<.*?>>', '')}}\nSo the final answer is"
doc_to_choice: "{% set n = answer.split('#### ')[-1].replace(',', '') | int %}{{ ['%d' % (n + 1), '%d' % n, '%d' % (n + 10), '%d' % (n - 2)] }}"
doc_to_target: 1
metric_list:
  - {metric: acc, aggregation: mean, higher_is_better: true}
