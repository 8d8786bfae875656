from django.contrib.auth.views import LogoutView
from django.urls import include, path

from grading.web.views import (
    accounts,
    audit,
    campaigns,
    disputes,
    estimates,
    exam_drafts,
    fonts,
    grading,
    health,
    home,
    imports,
    members,
    prefill,
    problems,
    quality,
    results,
    solutions,
    suspect_keys,
    withdrawals,
)

campaign_patterns = [
    *campaigns.urlpatterns,
    *prefill.urlpatterns,
    *imports.urlpatterns,
    *withdrawals.urlpatterns,
    *members.urlpatterns,
    *grading.urlpatterns,
    *disputes.urlpatterns,
    *results.urlpatterns,
    *estimates.urlpatterns,
    *problems.urlpatterns,
    *suspect_keys.urlpatterns,
    *quality.urlpatterns,
    *solutions.urlpatterns,
    *audit.urlpatterns,
]

urlpatterns = [
    path("", home.render_home, name="home"),
    path("health/", health.check_health, name="health"),
    path("sign-in/", accounts.SignInView.as_view(), name="sign_in"),
    path("sign-out/", LogoutView.as_view(), name="sign_out"),
    path("welcome/<slug:secret>/", accounts.handle_sign_in_link, name="welcome"),
    path("account/", accounts.handle_account, name="account"),
    path("account/tokens/", accounts.create_token, name="new_token"),
    path("account/tokens/<int:token_id>/revoke/", accounts.revoke_token, name="revoke_token"),
    path("benchmarks/import/", home.upload_benchmark, name="import_benchmark"),
    path("exam-drafts/", include(exam_drafts.urlpatterns)),
    path("problems/<slug:version>/figures/<int:number>/", home.serve_figure, name="figure"),
    path("fonts/<name>", fonts.serve_font, name="font"),
    path("campaigns/new/", home.submit_campaign, name="new_campaign"),
    path("campaigns/<int:campaign_id>/", include(campaign_patterns)),
]
