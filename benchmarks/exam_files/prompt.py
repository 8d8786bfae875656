"""The solver's prompt, which follows a problem's subject, scoring rule and language."""

import re
from typing import NamedTuple

from benchmarks.exam import Problem
from benchmarks.rubric import ScoringRule

HAN = re.compile("[\u4e00-\u9fff]")
MIN_CHINESE_FRACTION = 0.05  # Formulas make up most of some Chinese problems, and an English one may quote a name.


class PromptLabels(NamedTuple):
    """The sentences and the section titles of the solver prompt, in one language."""

    task: str
    """It has the placeholder {subject}."""
    answers_and_steps_instructions: str
    steps_instructions: str
    data_sheet: str
    context: str
    question: str


ENGLISH = PromptLabels(
    "Solve this {subject}olympiad problem. ",
    "Your working earns marks, so write every step of it between <think> and "
    "</think>, with formulas in LaTeX. Then list your final answers between <answer> and </answer>, one box each, in "
    "the order that the question asks for them: <answer>[\\boxed{first}, \\boxed{second}]</answer>. Leave units out "
    "of the boxes. For a multiple-choice question, box the option's letter.",
    "Your written solution is marked, and a final answer alone earns little or nothing. Write a complete solution "
    "that justifies every step and proves every claim, with formulas in LaTeX. If the question asks for an answer, "
    "state it at the end in \\boxed{}.",
    "Data sheet",
    "Context",
    "Question",
)
CHINESE = PromptLabels(
    "请解答下面这道{subject}竞赛题。",
    "解题过程计分，请把每一步写在 <think> 与 </think> 之间，公式用 LaTeX 书写。"
    "然后按题目提问的顺序，把最终答案列在 <answer> 与 </answer> 之间，每个答案一个方框："
    "<answer>[\\boxed{答案一}, \\boxed{答案二}]</answer>。方框里不写单位，选择题请写选项的字母。",
    "评分依据是书面解答，只有最终答案几乎不得分。请写出完整的解答，每一步都要说明理由，每个结论都要证明，"
    "公式用 LaTeX 书写。如果题目要求给出答案，请在最后写在 \\boxed{} 中。",
    "常量与说明",
    "背景",
    "问题",
)
CHINESE_SUBJECTS = {
    "physics": "物理",
    "mathematics": "数学",
    "chemistry": "化学",
    "biology": "生物",
    "astronomy": "天文",
}


def build_prompt(problem: Problem, subject: str) -> str:
    """Return the prompt that asks for a solution to `problem`. `subject` is omitted if it is empty."""
    statement = problem.context + problem.question
    if len(HAN.findall(statement)) > MIN_CHINESE_FRACTION * len(statement):
        labels, subject = CHINESE, CHINESE_SUBJECTS.get(subject.casefold(), subject)
    else:
        labels, subject = ENGLISH, subject and f"{subject} "
    is_by_steps = problem.scoring is ScoringRule.STEPS
    instructions = labels.steps_instructions if is_by_steps else labels.answers_and_steps_instructions
    sections = {
        labels.data_sheet: problem.data_sheet,
        labels.context: problem.context,
        labels.question: problem.question,
    }
    task = labels.task.format(subject=subject) + instructions
    return "\n\n".join([task, *(f"# {title}\n{text}" for title, text in sections.items() if text)])
