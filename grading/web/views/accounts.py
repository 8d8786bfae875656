"""Sign-in, one-time links, and the user's own account."""

from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from benchmarks.errors import InputError
from grading.actions import accounts, credentials
from grading.web.errors import build_error_response
from grading.web.forms.accounts import AccountPasswordForm, SignInForm, TokenForm, WelcomeForm
from grading.web.shortcuts import flash_input_errors, get_request_person


class SignInView(LoginView):
    http_method_names = ["get", "head", "post", "options"]
    form_class = SignInForm
    template_name = "accounts/sign_in.html"


def _handle_invalid_link(request: HttpRequest) -> HttpResponse:
    """Respond with 410, unless `request` repeats the POST that consumed the link, as a double-click does.

    The repeat is an ordinary, rate-limited sign-in with the posted name and password, so the link grants nothing.
    """
    if request.method == "POST":
        form = SignInForm(request, {"username": request.POST.get("name"), "password": request.POST.get("password")})
        if form.is_valid():
            login(request, form.get_user())
            return redirect("home")
    return build_error_response(request, 410, "A sign-in link works once, within 7 days. Ask your lead for another.")


@login_not_required
def handle_sign_in_link(request: HttpRequest, secret: str) -> HttpResponse:
    """Show or redeem a sign-in link. Only a POST consumes it, because chat programs fetch links to preview them."""
    link = accounts.find_valid_link(secret)
    if link is None:
        return _handle_invalid_link(request)
    if link.for_demo:
        login(request, link.person)
        return redirect("home")
    form = WelcomeForm(request.POST if request.method == "POST" else None)
    if link.person:
        del form.fields["name"]
    if form.is_valid():
        try:
            login(request, accounts.consume_link(link, **form.cleaned_data))
            return redirect("home")
        except InputError as error:
            if accounts.find_valid_link(secret) is None:  # A concurrent request consumed it.
                return _handle_invalid_link(request)
            form.add_error(None, str(error))
    return render(request, "accounts/welcome.html", {"form": form, "person": link.person})


def handle_account(request: HttpRequest) -> HttpResponse:
    person = get_request_person(request)
    form = AccountPasswordForm(person, request.POST if request.method == "POST" else None)
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        messages.success(request, "Your password is changed.")
        return redirect("account")
    return render(request, "accounts/account.html", {"form": form, "tokens": person.tokens.order_by("id")})


@require_POST
def create_token(request: HttpRequest) -> HttpResponse:
    with flash_input_errors(request):
        _, secret = credentials.create_token(TokenForm.parse(request)["label"], actor=get_request_person(request))
        return render(request, "accounts/token.html", {"secret": secret})
    return redirect("account")


@require_POST
def revoke_token(request: HttpRequest, token_id: int) -> HttpResponse:
    if credentials.revoke_token(token_id, actor=get_request_person(request)):
        messages.success(request, "The token is revoked.")
    return redirect("account")
