from django.urls import include, path

from grading.api.views import (
    audit,
    campaigns,
    disputes,
    estimates,
    exams,
    grading,
    judges,
    practice,
    prefill,
    problems,
    quality,
    results,
    schema,
    solutions,
    suspect_keys,
    tokens,
    withdrawals,
)

campaign_patterns = [
    *campaigns.urlpatterns,
    *prefill.urlpatterns,
    *judges.urlpatterns,
    *solutions.urlpatterns,
    *grading.urlpatterns,
    *disputes.urlpatterns,
    *practice.urlpatterns,
    *results.urlpatterns,
    *estimates.urlpatterns,
    *problems.urlpatterns,
    *suspect_keys.urlpatterns,
    *quality.urlpatterns,
    *audit.urlpatterns,
    *withdrawals.urlpatterns,
]

urlpatterns = [
    path("schema/", schema.SchemaView.as_view(), name="api_schema"),
    path("tokens/", tokens.TokenListView.as_view()),
    path("tokens/<int:token_id>/", tokens.TokenDetailView.as_view()),
    path("exams/", exams.ExamListView.as_view()),
    path("problems/<slug:version>/figures/<int:number>/", exams.FigureFileView.as_view(), name="api_figure"),
    path("verify/", audit.VerifyView.as_view()),
    path("campaigns/", campaigns.CampaignListView.as_view()),
    path("campaigns/<int:campaign_id>/", include(campaign_patterns)),
]
