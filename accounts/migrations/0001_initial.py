import accounts.validators
import django.core.serializers.json
import django.core.validators
import django.db.models.deletion
from decimal import Decimal
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='LoginAttempt',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at', models.DateTimeField(auto_now_add=True, db_index=True)),
                ('name_sha256', models.CharField(db_index=True, max_length=64)),
                ('network', models.CharField(db_index=True, max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name='Revision',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('token', models.UUIDField()),
            ],
        ),
        migrations.CreateModel(
            name='Tenant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('requests_per_minute', models.PositiveIntegerField(blank=True, null=True, validators=[django.core.validators.MinValueValidator(1)])),
                ('tokens_per_minute', models.PositiveIntegerField(blank=True, null=True, validators=[django.core.validators.MinValueValidator(1)])),
                ('concurrent_requests', models.PositiveIntegerField(blank=True, null=True, validators=[django.core.validators.MinValueValidator(1)])),
                ('budget_usd', models.DecimalField(blank=True, decimal_places=6, max_digits=15, null=True, validators=[django.core.validators.MinValueValidator(Decimal('0'))], verbose_name='budget (USD)')),
                ('budget_period', models.CharField(choices=[('day', 'Day'), ('week', 'Week'), ('month', 'Month'), ('total', 'Total')], default='month', help_text='By the calendar, in UTC. A week begins on Monday.', max_length=5)),
                ('name', models.CharField(max_length=100, unique=True)),
                ('disabled', models.BooleanField(default=False, help_text='None of its keys work.')),
                ('allow_storage', models.BooleanField(default=True, help_text='If off, no response or conversation is stored, here or at a provider.')),
                ('capture_bodies', models.BooleanField(default=False, help_text='Keep prompts and replies for a day, encrypted, for debugging. Needs storage allowed.')),
                ('created_at', models.DateTimeField(auto_now_add=True)),
            ],
            options={
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='ManagementToken',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100)),
                ('prefix', models.CharField(editable=False, max_length=14)),
                ('secret_sha256', models.CharField(editable=False, max_length=64, unique=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('expires_at', models.DateTimeField(blank=True, null=True)),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='tokens', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'ordering': ['user__username', 'name'],
            },
        ),
        migrations.CreateModel(
            name='AuditEntry',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at', models.DateTimeField(auto_now_add=True)),
                ('actor', models.CharField(blank=True, max_length=200)),
                ('source', models.CharField(help_text='admin, api, or the name of a command.', max_length=40)),
                ('action', models.CharField(choices=[('added', 'Added'), ('changed', 'Changed'), ('deleted', 'Deleted')], max_length=10)),
                ('kind', models.CharField(max_length=60)),
                ('object_id', models.CharField(max_length=64, verbose_name='object ID')),
                ('name', models.TextField()),
                ('changes', models.JSONField(encoder=django.core.serializers.json.DjangoJSONEncoder, help_text="Each field's value before and after.")),
                ('tenant', models.ForeignKey(db_constraint=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='accounts.tenant')),
            ],
            options={
                'verbose_name_plural': 'audit entries',
                'ordering': ['-id'],
            },
        ),
        migrations.CreateModel(
            name='Member',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('role', models.CharField(choices=[('admin', 'Tenant admin'), ('viewer', 'Tenant viewer')], default='viewer', max_length=10)),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='memberships', to=settings.AUTH_USER_MODEL)),
                ('tenant', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='members', to='accounts.tenant')),
            ],
            options={
                'ordering': ['tenant__name', 'user__username'],
                'constraints': [models.UniqueConstraint(fields=('tenant', 'user'), name='one_role_per_tenant')],
            },
        ),
        migrations.CreateModel(
            name='ApiKey',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('requests_per_minute', models.PositiveIntegerField(blank=True, null=True, validators=[django.core.validators.MinValueValidator(1)])),
                ('tokens_per_minute', models.PositiveIntegerField(blank=True, null=True, validators=[django.core.validators.MinValueValidator(1)])),
                ('concurrent_requests', models.PositiveIntegerField(blank=True, null=True, validators=[django.core.validators.MinValueValidator(1)])),
                ('budget_usd', models.DecimalField(blank=True, decimal_places=6, max_digits=15, null=True, validators=[django.core.validators.MinValueValidator(Decimal('0'))], verbose_name='budget (USD)')),
                ('budget_period', models.CharField(choices=[('day', 'Day'), ('week', 'Week'), ('month', 'Month'), ('total', 'Total')], default='month', help_text='By the calendar, in UTC. A week begins on Monday.', max_length=5)),
                ('name', models.CharField(max_length=100)),
                ('prefix', models.CharField(db_index=True, editable=False, max_length=14)),
                ('secret_sha256', models.CharField(editable=False, max_length=64, unique=True)),
                ('models', models.JSONField(blank=True, default=list, help_text='Names or patterns, such as ["coder", "small-*"]. An empty list allows every model.', validators=[accounts.validators.list_of_text], verbose_name='allowed models')),
                ('loss_policy', models.CharField(choices=[('strict', 'strict'), ('declare', 'declare'), ('lenient', 'lenient')], default='declare', max_length=10)),
                ('owner', models.CharField(blank=True, help_text='Whom to ask about this key.', max_length=200)),
                ('tags', models.JSONField(blank=True, default=list, help_text='Such as ["ci", "search"].', validators=[accounts.validators.list_of_text])),
                ('disabled', models.BooleanField(default=False, help_text='Unlike revoking, this can be undone.')),
                ('expires_at', models.DateTimeField(blank=True, null=True)),
                ('previous_sha256', models.CharField(blank=True, db_index=True, editable=False, max_length=64)),
                ('previous_expires_at', models.DateTimeField(editable=False, null=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('last_used_at', models.DateTimeField(editable=False, null=True)),
                ('revoked_at', models.DateTimeField(editable=False, null=True)),
                ('tenant', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='keys', to='accounts.tenant')),
            ],
            options={
                'verbose_name': 'API key',
                'ordering': ['tenant__name', 'name'],
                'constraints': [models.UniqueConstraint(fields=('tenant', 'name'), name='one_key_of_a_name_per_tenant')],
            },
        ),
    ]
